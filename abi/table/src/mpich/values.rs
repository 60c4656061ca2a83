//! The functions between each constant's two values.

use crate::kind::HANDLES;
use crate::table::{Family, Table};

/// A `Family` for each kind in `mpich.txt`, and the list of named datatypes.
pub fn values(table: &Table) -> String {
    table.families.iter().map(family).collect()
}

fn family(family: &Family) -> String {
    let name = family.word.to_uppercase();
    let mut pairs = Vec::from_iter(family.members.iter().map(|one| (one.standard, one.mpich)));
    pairs.sort_unstable();
    pairs.dedup();
    if !HANDLES.iter().any(|(word, _)| *word == family.word) {
        close(&mut pairs);
    }
    let function = |pairs: &mut dyn Iterator<Item = (i32, i32)>| {
        if family.are_bits {
            let moves = pairs.map(|(from, to)| {
                let moved = format!("(value & {from}) / {from} * {to}");
                (from, format!(" | ({moved})"))
            });
            let (all, moves): (Vec<_>, String) = moves.unzip();
            format!("|value| (value & !{}){moves}", all.iter().sum::<i32>())
        } else {
            let arms = String::from_iter(pairs.map(|(from, to)| format!("{from} => {to}, ")));
            format!("|value| match value {{ {arms}_ => value }}")
        }
    };
    let mut text = format!(
        "pub const {name}: Family = Family {{ take: {}, give: {} }};\n",
        function(&mut pairs.iter().map(|&(standard, mpich)| (mpich, standard))),
        function(&mut pairs.iter().copied())
    );
    if family.word == "type" {
        text += &format!("pub const NAMED_TYPES: &[(usize, c_int)] = &{pairs:?};\n");
    }
    text
}

/// Makes the pairs a permutation. A number that means something only in the standard ABI then arrives as one
/// that means nothing there, and any number comes back as it went.
fn close(pairs: &mut Vec<(i32, i32)>) {
    let named = pairs.clone();
    let in_mpich = |standard| named.iter().find(|pair| pair.0 == standard).map(|pair| pair.1);
    for &(start, _) in named.iter().filter(|(standard, _)| named.iter().all(|pair| pair.1 != *standard)) {
        let end = std::iter::successors(Some(start), |&value| in_mpich(value)).last();
        pairs.extend(end.map(|end| (end, start)));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn unnamed_numbers_take_the_places_that_are_left() {
        let mut ranks = vec![(-1, -2), (-3, -1), (-4, -3), (7, 7)];
        super::close(&mut ranks);
        assert_eq!(ranks[4..], [(-2, -4)]);
    }
}
