#let report = json(bytes(sys.inputs.report))
#let (ink, muted, line-colour, accent) = (rgb("#17263a"), rgb("#55637a"), rgb("#dfe5ed"), rgb("#14609e"))

#set document(title: report.title)
#set text(font: ("Inter", "DejaVu Sans"), features: (calt: 0), size: 9pt, fill: ink, lang: "en")
#set page(paper: "a4", margin: (x: 17mm, y: 19mm), footer: context text(7pt, fill: muted)[
  #report.title #h(1fr) #counter(page).display("1 / 1", both: true)
])
#show heading.where(level: 1): set text(16pt, fill: accent)
#show heading.where(level: 1): set block(above: 10mm, below: 5mm)
#show heading.where(level: 2): set text(10.5pt)

#let stats(items) = if items.len() > 0 {
  grid(
    columns: (1fr,) * items.len(), column-gutter: 2.5mm, inset: 3mm, fill: rgb("#f4f6fa"),
    ..items.map(stat => [
      #text(7.5pt, fill: muted, stat.label) \
      #text(if stat.value.len() > 9 { 11pt } else { 16pt }, weight: "bold", stat.value) \
      #text(7pt, fill: muted, stat.note) \
      #text(7pt, fill: muted, stat.latest)
    ])
  )
}

// Tables that fill the page's width line up under each other.
#let figures(chart, fills: false) = {
  set text(if chart.columns.len() > 9 { 5.5pt } else if fills { 7.5pt } else { 7pt }, number-width: "tabular")
  show table.cell.where(y: 0): set text(fill: muted)
  table(
    columns: if fills { (1fr, ..(auto,) * (chart.columns.len() - 2), 34mm) } else { chart.columns.len() },
    align: (x, y) => (if x == 0 { left } else { right }) + bottom,
    stroke: (x, y) => (bottom: if y == 0 { 0.6pt + muted } else { 0.3pt + line-colour }),
    inset: (x: calc.max(3pt, 26pt / chart.columns.len()), y: 2.8pt),
    table.header(..chart.columns.map(name => box(width: if name.len() > 12 { 18mm } else { auto }, name))),
    ..chart.rows.flatten(),
  )
}

#let drawn(chart) = {
  heading(level: 2, chart.title)
  if chart.note != "" { par(text(7.5pt, fill: muted, chart.note)) }
  if chart.plot != none { image(bytes(chart.plot), format: "svg", width: 100%, alt: chart.title) }
}

#if "picture" in report {
  set page(width: auto, height: auto, margin: 0pt, footer: none)
  image(bytes(report.picture), format: "svg", alt: report.title)
} else if "chart" in report {
  drawn(report.chart)
  figures(report.chart)
} else {
  let has-opening = report.opening.len() > 0
  let notes = if report.notes.len() > 0 {
    par(text(weight: "bold")[Reading this report])
    for note in report.notes { par(text(8pt, fill: muted, note)) }
  }
  if not has-opening { v(22mm) }
  par(text(11pt, fill: accent, weight: "bold")[CardioMine heart-attack registry])
  par(text(22pt, weight: "bold", report.title))
  v(2mm)
  grid(columns: 2, column-gutter: 6mm, row-gutter: 2.6mm,
    ..report.facts.pairs().map(((name, value)) => (text(fill: muted, name), value)).flatten())
  v(6mm)
  stats(report.stats)
  if has-opening {
    for (title, sentences) in report.opening {
      block(above: 7mm, below: 3mm, sticky: true, text(12pt, fill: accent, weight: "bold", title))
      list(spacing: 2.6mm, ..sentences)
    }
  } else {
    v(6mm)
    outline(depth: 1, title: none)
    v(1fr)
    notes
  }

  if report.sections.len() > 0 { pagebreak() }
  for section in report.sections {
    heading(section.title)
    block(sticky: true, stats(section.stats))
    for chart in section.charts {
      block(breakable: chart.plot == none and chart.rows.len() > 40, above: 5mm, {
        drawn(chart)
        if chart.plot == none { figures(chart, fills: has-opening and chart.columns.len() < 6) }
      })
    }
  }

  if has-opening { block(above: 10mm, breakable: false, notes) }
  if report.sections.any(section => section.charts.any(chart => chart.plot != none)) {
    pagebreak()
    heading[The figures behind the charts]
  }
  for section in report.sections {
    for chart in section.charts.filter(chart => chart.plot != none) {
      let points = if chart.is_long_curve [Its #chart.rows.len() points are too many to print. They download as CSV or Excel.] else { figures(chart) }
      block(breakable: chart.rows.len() > 40, above: 7mm, heading(level: 2, chart.title) + points)
    }
  }
}
