//! A table with aligned columns. Where it is too wide, the widest columns wrap.

use pulldown_cmark::Alignment;

use crate::{
    terminal::style,
    tui::wrapping::{Row, width_of, wrap},
};

const BETWEEN: &str = " │ ";
const BETWEEN_WIDTH: usize = 3;

pub(super) struct Table {
    alignments: Vec<Alignment>,
    /// Row by row. The parser gives every row the same number.
    cells: Vec<Row>,
}

impl Table {
    pub(super) fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub(super) fn add_cell(&mut self, cell: Row) {
        self.cells.push(cell);
    }

    pub(super) fn rows(&self, width: usize) -> Vec<Row> {
        let (widths, mut rows) = (self.widths(width), Vec::new());
        for (index, cells) in self.cells.chunks(widths.len().max(1)).enumerate() {
            let wrapped: Vec<_> = cells.iter().zip(&widths).map(|(cell, width)| wrap(cell, *width)).collect();
            let height = wrapped.iter().map(Vec::len).max().unwrap_or(0);
            rows.extend((0..height).map(|line| self.row(&widths, wrapped.iter().map(|cell| cell.get(line)))));
            if index == 0 {
                let rule = Vec::from_iter(widths.iter().map(|width| "─".repeat(*width))).join("─┼─");
                rows.push(vec![(style::QUIET, rule)]);
            }
        }
        rows
    }

    fn widths(&self, width: usize) -> Vec<usize> {
        let count = self.alignments.len();
        let widest =
            |column| self.cells.iter().skip(column).step_by(count).map(|cell| width_of(cell)).max().unwrap_or(0);
        let (wanted, room) =
            (Vec::from_iter((0..count).map(widest)), width.saturating_sub(BETWEEN_WIDTH * count.saturating_sub(1)));
        let fits = |cap: &usize| wanted.iter().map(|width| *width.min(cap)).sum::<usize>() <= room;
        let cap = (2..=room).rev().find(fits).unwrap_or(2);
        wanted.into_iter().map(|width| width.min(cap)).collect()
    }

    fn row<'a>(&self, widths: &[usize], cells: impl Iterator<Item = Option<&'a Row>>) -> Row {
        let mut row = Row::new();
        for ((cell, width), alignment) in cells.zip(widths).zip(&self.alignments) {
            let cell = cell.cloned().unwrap_or_default();
            let spare = width.saturating_sub(width_of(&cell));
            let before = match alignment {
                Alignment::Right => spare,
                Alignment::Center => spare / 2,
                Alignment::Left | Alignment::None => 0,
            };
            row.push((style::QUIET, format!("{}{}", if row.is_empty() { "" } else { BETWEEN }, " ".repeat(before))));
            row.extend(cell.into_iter().chain([(style::PLAIN, " ".repeat(spare - before))]));
        }
        row
    }
}
