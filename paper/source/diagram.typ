// The knockout, as a table of which word may attend to which.

#let knockout-diagram(words, exact: ()) = {
  let word(at) = {
    let shown = words.at(at)
    if shown in exact { strong(shown) } else if at == words.len() - 1 { emph(shown) } else { shown }
  }
  let side = 11pt
  let allowed = square(size: side, fill: rgb("#A9C0DC"))
  let blocked = square(size: side, stroke: 0.6pt + rgb("#BB5566"), inset: 0pt, {
    place(line(start: (0%, 0%), end: (100%, 100%), stroke: 0.6pt + rgb("#BB5566")))
    place(line(start: (100%, 0%), end: (0%, 100%), stroke: 0.6pt + rgb("#BB5566")))
  })
  let places = range(words.len())
  let mask(title, is-knocked-out) = stack(spacing: 6pt, strong(title), grid(
    columns: (auto,) + (side,) * words.len() + (auto,),
    gutter: 1.5pt,
    align: (x, y) => if x == 0 { end + horizon } else if y == words.len() { center + top } else { horizon },
    ..for reader in places {
      let cell(read) = if read > reader [] else if (
        is-knocked-out and read < reader and words.at(read) in exact
      ) { blocked } else { allowed }
      let probe = if reader == words.len() - 1 { box[~→~probe] } else []
      (pad(right: 2pt, word(reader)), ..places.map(cell), probe)
    },
    [],
    ..places.map(at => rotate(-90deg, reflow: true, box(word(at)))),
    [],
  ))
  set text(9pt)
  set par(justify: false)
  grid(
    columns: 2,
    gutter: 14pt,
    mask([Before], false),
    mask([After the knockout], true),
  )
}
