//! Columns of figures for the terminal.

/// The heads and then the rows, each column as wide as its widest cell and aligned to the right.
pub fn render(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let lines = Vec::from_iter(std::iter::once(heads.iter().map(|&head| head.into()).collect()).chain(rows));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..heads.len()).map(width));
    let cell = |(cell, width): (&String, &usize)| format!("  {cell:>width$}");
    lines.iter().map(|line| line.iter().zip(&widths).map(cell).collect::<String>() + "\n").collect()
}
