"""Runs axe-core on many pages quickly, by putting their HTML into a single tab without their scripts.

The browser tests of each feature check what scripts and real data add.
"""

import re
from urllib.parse import unquote, urlsplit

from django.contrib.staticfiles import finders

from tests.fixtures.browser import serious_faults

SHOW = """async (html) => {
  const next = new DOMParser().parseFromString(html, "text/html");
  const links = (page) => [...page.querySelectorAll("link[rel=stylesheet]")];
  const wanted = links(next).map(({ href }) => href);
  for (const link of links(next).filter(({ href }) => !links(document).some((old) => old.href === href))) {
    await new Promise((onload) => document.head.append(Object.assign(link, { onload })));
  }
  for (const link of links(document)) link.sheet.disabled = !wanted.includes(link.href);

  // Rows that differ only in their words have the same faults, so one of each shape is kept.
  const shapes = new Set();
  const shapeOf = (part) => [part.tagName, part.className, part.getAttributeNames(), !part.textContent];
  for (const row of next.querySelectorAll("option, tbody tr, li, [data-row]")) {
    const shape = String([row.parentNode, row, ...row.querySelectorAll("*")].map(shapeOf));
    shapes.has(shape) && row.previousElementSibling ? row.remove() : shapes.add(shape);
  }
  [document.title, document.documentElement.lang] = [next.title, next.documentElement.lang];
  document.body.replaceWith(next.body);
}"""


def _serve_static(route):
    path = unquote(urlsplit(route.request.url).path)
    if path.startswith("/static/"):
        route.fulfill(path=finders.find(path.removeprefix("/static/")))
    else:
        route.fulfill(body="<!doctype html>", content_type="text/html")


def faults_by_page(browser, pages):
    """`pages` gives each one's name, its HTML and the part of it to check."""
    with browser.new_context(viewport={"width": 1366, "height": 900}) as context:
        tab, faults, seen = context.new_page(), {}, set()
        tab.route("**/*", _serve_static)
        tab.goto("http://localhost/")  # The route answers every request, so none is sent.
        for name, html, within in pages:
            tab.evaluate(SHOW, html)
            # Contrast takes most of axe's time, and colours come from classes.
            classes = {(within, each) for each in " ".join(re.findall(r'class="([^"]*)"', html)).split()}
            if found := serious_faults(tab, within, checks_contrast=not classes <= seen):
                faults[name] = found
            seen |= classes
    return faults
