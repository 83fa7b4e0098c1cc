"""REST resources: the ontology, its terms, and the catalogue's links to them."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, parsers, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from hospitals.workplace import gate_of
from jobs.api import JobSerializer
from mining.models import Ontology, Term
from mining.ontology.links import Link, choose_term, link_of, links
from mining.ontology.terms import load_ontology, search_terms, terms_for
from patients.catalogue.current import current_catalogue


class OntologySerializer(serializers.ModelSerializer[Ontology]):
    class Meta:
        model = Ontology
        exclude = ["id"]


class OntologyFileSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(help_text="OBO, or OWL saved as RDF/XML.")


class OntologyViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Ontology]):
    """The loaded ontology, if any. A site admin replaces it by posting a file, and follows the job."""

    queryset = Ontology.objects.none()
    serializer_class = OntologySerializer
    parser_classes = [parsers.MultiPartParser, parsers.JSONParser]

    def get_queryset(self) -> QuerySet[Ontology]:
        terms_for(gate_of(self.request))
        return Ontology.objects.order_by("pk")

    @extend_schema(request=OntologyFileSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        gate_of(request).require_site_admin()
        file = body_of(request, OntologyFileSerializer)["file"]
        return Response(JobSerializer(load_ontology(gate_of(request), file)).data, 202)


class TermSerializer(serializers.ModelSerializer[Term]):
    class Meta:
        model = Term
        exclude = ["id", "search_text"]


@extend_schema_view(
    list=extend_schema(parameters=[OpenApiParameter("q", description="Name, synonym, id or ICD-10 code.")])
)
class TermViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Term]):
    """The ontology's terms. `parent` lists those directly under one in the tree."""

    queryset = Term.objects.none()
    serializer_class = TermSerializer
    filterset_fields = ["code", "parent", "depth"]

    def get_queryset(self) -> QuerySet[Term]:
        return search_terms(terms_for(gate_of(self.request)), self.request.GET.get("q", ""))


class TermLinkSerializer(serializers.Serializer[Link]):
    variable = serializers.CharField(source="variable.key")
    term = TermSerializer(allow_null=True)
    matched_code = serializers.CharField(help_text="The term's ICD-10 code that made the link.")
    is_chosen = serializers.BooleanField(help_text="A site admin set it.")


class TermChoiceSerializer(serializers.Serializer[Any]):
    term = serializers.CharField(
        allow_blank=True,
        allow_null=True,
        help_text="A term's id. Blank for no link; null to match by ICD code.",
    )


@extend_schema(responses=TermLinkSerializer)
class TermLinkViewSet(viewsets.ViewSet):
    """The term of each yes/no variable. Site admins change them."""

    lookup_field = "variable"
    lookup_value_regex = r"[-\w]+"

    def list(self, request: Request) -> Response:
        terms_for(gate_of(request))
        return Response(TermLinkSerializer(links(current_catalogue()), many=True).data)  # type: ignore[arg-type]

    def retrieve(self, request: Request, variable: str) -> Response:
        terms_for(gate_of(request))
        return Response(TermLinkSerializer(link_of(variable)).data)

    @extend_schema(request=TermChoiceSerializer)
    def update(self, request: Request, variable: str) -> Response:
        gate_of(request).require_site_admin()
        term = body_of(request, TermChoiceSerializer)["term"]
        return Response(TermLinkSerializer(choose_term(gate_of(request), variable, term)).data)
