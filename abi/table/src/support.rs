//! The page that lists every function's state.

use crate::table::{Function, Table};

/// The text of `docs/mpi-support.md`.
pub fn page(table: &Table) -> String {
    let mut summary = String::new();
    let mut lists = String::new();
    for chapter in table.functions.chunk_by(|a, b| a.chapter == b.chapter) {
        let title = chapter[0].chapter;
        let (built, unbuilt): (Vec<_>, Vec<_>) = chapter.iter().partition(|one| one.body.is_some());
        summary += &format!("| {title} | {} | {} |\n", built.len(), unbuilt.len());
        lists += &format!("\n## {title}\n{}{}", list("Built", &built), list("Not built", &unbuilt));
    }
    include_str!("../templates/mpi-support.md").replace("@SUMMARY@\n", &summary) + &lists
}

fn list(state: &str, functions: &[&Function]) -> String {
    if functions.is_empty() {
        return String::new();
    }
    let names: Vec<_> = functions.iter().map(|function| format!("`{}`", function.name)).collect();
    let lines: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
    format!("\n{state}: {}.\n", lines.join(",\n"))
}
