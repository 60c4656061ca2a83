//! The page that lists every function.

use crate::table::Table;

/// The text of `docs/mpi-support.md`.
pub fn page(table: &Table) -> String {
    let mut text = include_str!("../templates/mpi-support.md").to_owned();
    for chapter in table.functions.chunk_by(|a, b| a.chapter == b.chapter) {
        let names: Vec<_> = chapter.iter().map(|function| format!("`{}`", function.name)).collect();
        let lines: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
        text += &format!("\n## {}\n\n{}.\n", chapter[0].chapter, lines.join(",\n"));
    }
    text
}
