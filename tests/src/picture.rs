//! A terminal's display as an SVG picture.

use std::fmt::Write;

use vt100::{Cell, Color, Screen};

const CELL: (u32, u32) = (8, 17);
const MARGIN: u32 = 12;
const COLOURS: [&str; 7] = ["#000", "#f47067", "#6bc46d", "#daaa3f", "#6cb6ff", "#dcbdfb", "#56d4dd"];

/// Each run of text is held to its columns, whatever font the viewer has.
pub fn svg(screen: &Screen) -> String {
    let (rows, columns) = screen.size();
    let (width, height) = (u32::from(columns) * CELL.0 + 2 * MARGIN, u32::from(rows) * CELL.1 + 2 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-family='monospace' font-size='13'>\n\
         <rect width='{width}' height='{height}' rx='8' fill='#1c2128'/>\n"
    );
    for row in 0..rows {
        let cells = Vec::from_iter((0..columns).filter_map(|column| screen.cell(row, column)));
        let (mut x, y) = (MARGIN, MARGIN + u32::from(row) * CELL.1);
        let is_blank = |cell: &Cell| cell.contents().trim().is_empty();
        for run in cells.chunk_by(|one, next| look(one) == look(next) && is_blank(one) == is_blank(next)) {
            let (length, (style, is_selected)) = (run.len() as u32 * CELL.0, look(run[0]));
            if is_selected {
                let _ = writeln!(svg, "<rect x='{x}' y='{y}' width='{length}' height='{}' fill='#3d4754'/>", CELL.1);
            }
            if !is_blank(run[0]) {
                let text: String = run.iter().map(|cell| cell.contents()).collect();
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                let _ = writeln!(svg, "<text x='{x}' y='{}' textLength='{length}' {style}>{text}</text>", y + 13);
            }
            x += length;
        }
    }
    svg + "</svg>\n"
}

fn look(cell: &Cell) -> (String, bool) {
    let colour = match cell.fgcolor() {
        Color::Idx(index) => COLOURS.get(usize::from(index)),
        _ => None,
    };
    let colour = colour.unwrap_or(if cell.dim() { &"#8793a1" } else { &"#d1d9e0" });
    (format!("fill='{colour}'{}", if cell.bold() { " font-weight='bold'" } else { "" }), cell.inverse())
}
