// Numbers, counts, tables and charts, as the paper prints them.

#let listed(items) = items.join(", ", last: " and ")
#let counted(n, noun) = [#n #noun#if n != 1 [s]]
// "2 of 8 pairs", "all 8 pairs", "neither pair", "the one pair".
#let among(n, total, noun: "pair") = {
  if total == 1 { if n == 1 [the one #noun] else [no #noun] } else if n == total [
    #if n == 2 [both] else [all #n] #(noun)s] else if n == 0 [
    #if total == 2 [neither #noun] else [none of the #total #(noun)s]] else [#n of #total #(noun)s]
}

#let fixed(value, digits: 1, scale: 1) = if value in ("", none) [–] else {
  let units = int(calc.round(float(value) * scale * calc.pow(10, digits)))
  let figures = str(calc.abs(units))
  let figures = "0" * calc.max(0, digits + 1 - figures.len()) + figures
  let point = figures.len() - digits
  if units < 0 { "−" }
  figures.slice(0, point)
  if digits > 0 { "." + figures.slice(point) }
}
#let percent(share) = if share >= 0.995 [over 99%] else [#fixed(share, digits: 0, scale: 100)%]
#let span(values, digits: 0, ..format) = if values == () [–] else {
  let ends = (calc.min(..values), calc.max(..values))
  ends.map(value => fixed(value, digits: digits, ..format)).dedup().join(" to ")
}
#let bracketed(row, ..format) = [#fixed(row.value, ..format) (#fixed(row.low, ..format) to #fixed(row.high, ..format))]
#let interval(row, ..format) = if row == none [–] else {
  fixed(row.value, ..format)
  if row.low not in ("", none) {
    text(fill: luma(80))[~\[#fixed(row.low, ..format),~#fixed(row.high, ..format)\]]
  }
}

#let ruled(columns, header, cells, left: 1) = {
  set text(8.5pt)
  set par(justify: false)
  table(
    columns: columns,
    stroke: none,
    inset: (x: 3.5pt, y: 2.4pt),
    align: (x, y) => (if x < left { start } else { end }) + if y == 0 { bottom } else { top },
    table.hline(),
    table.header(..header.map(strong), table.hline(stroke: 0.4pt)),
    ..cells.flatten(),
    table.hline(),
  )
}

#let source(folder, name) = sys.inputs.at(folder + "/" + name + ".svg")
// What `Canvas.files` says of a chart: the share of its height above the small print.
#let description(svg) = {
  let element = svg.match(regex("<dc:description>(.*)</dc:description>")).captures.first()
  json(bytes(xml(bytes("<text>" + element + "</text>")).first().children.first()))
}
// A chart without its small print, which the caption replaces.
#let chart(folder, name, width: 100%) = {
  let svg = source(folder, name)
  let frame = svg.match(regex("height=\"([\\d.]+)pt\" viewBox=\"0 0 ([\\d.]+) [\\d.]+\""))
  let (whole, across) = frame.captures
  let height = str(calc.round(float(whole) * description(svg).chart_height, digits: 2))
  let cropped = "height=\"" + height + "pt\" viewBox=\"0 0 " + across + " " + height + "\""
  image(bytes(svg.replace(frame.text, cropped, count: 1)), format: "svg", width: width)
}

// Each run has its own tables and figures, so a label holds the run's name.
#let tag(profile, name) = label(profile + "-" + name)
#let see(profile, name) = ref(tag(profile, name))
#let floating(body, caption, label, placement: top) = [#figure(body, caption: caption, placement: placement)#label]
