//! Aligned plain-text tables, for the `Display` of results.

use std::fmt;

/// The decimals that show three significant digits of `uncertainty`, and at least four.
pub fn decimals_for(uncertainty: f64) -> usize {
    if uncertainty > 0.0 {
        (2.0 - uncertainty.log10().floor()).clamp(4.0, 17.0) as usize
    } else {
        4
    }
}

/// A table whose first column is aligned left and the others right.
#[derive(Clone, Debug)]
pub struct TextTable {
    rows: Vec<Vec<String>>,
}

impl TextTable {
    /// Starts a table with its header.
    pub fn new(header: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.row(header);
        table
    }

    /// Adds a row. Control characters become spaces, so a label cannot break the layout.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl ToString>) {
        let plain = |cell: String| cell.replace(char::is_control, " ");
        self.rows.push(cells.into_iter().map(|cell| plain(cell.to_string())).collect());
    }
}

impl fmt::Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Longer cells overflow their column rather than pad every other row.
        const WIDEST: usize = 120;
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().clamp(*width, WIDEST);
            }
        }
        let line = |row: &Vec<String>| {
            let cell = |(column, (cell, &width)): (usize, (&String, &usize))| match column {
                0 => format!("{cell:<width$}"),
                _ => format!("  {cell:>width$}"),
            };
            row.iter().zip(&widths).enumerate().map(cell).collect::<String>().trim_end().to_owned()
        };
        f.write_str(&self.rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
