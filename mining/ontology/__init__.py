"""The disease ontology: loading it, finding its terms, and linking the catalogue to them."""
