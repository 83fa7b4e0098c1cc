#let handout = json(bytes(sys.inputs.report))
#let (ink, muted, accent, marked) = (rgb("#17263a"), rgb("#55637a"), rgb("#14609e"), rgb("#d55e00"))

#set document(title: "Your heart risk")
#set text(font: ("Inter", "DejaVu Sans"), features: (calt: 0), size: 11pt, fill: ink, lang: "en")
#set page(paper: "a4", margin: 18mm)
#set list(spacing: 0.9em)
#show heading: set text(fill: accent)
#show heading: set block(above: 7mm, below: 3.5mm)

#text(22pt, weight: "bold")[Your heart risk] \
#text(fill: muted)[For #handout.name, from #handout.hospital]

#v(4mm)
#grid(
  columns: (1fr, auto), column-gutter: 8mm, align: horizon,
  [#text(15pt, weight: "bold", handout.headline) #parbreak() #handout.meaning],
  [
    #grid(columns: 10, gutter: 1.1mm, ..range(100).map(person => circle(
      radius: 1.9mm,
      fill: if person < handout.people { marked },
      stroke: 0.5pt + if person < handout.people { marked } else { muted },
    )))
    #text(8.5pt, fill: muted)[Each circle is one person.]
  ],
)

#if handout.factors.len() > 0 [
  == What raises your risk
  #list(..handout.factors)
]

== What you can do
#list(..handout.advice)

#v(4mm)
#block(stroke: 1pt + marked, inset: 4mm, radius: 2mm, width: 100%)[*When to get help.* #handout.emergency]

#text(9pt, fill: muted, handout.source)
