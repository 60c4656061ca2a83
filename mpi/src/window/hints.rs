//! The standard's hints for a window.

use super::parts::Flavor;
use crate::error::{Result, error};
use crate::info::{Info, MEMORY_ALIGNMENT, MEMORY_KINDS};

const ORDERS: [&str; 4] = ["rar", "raw", "war", "waw"];
const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
const FLAGS: [&str; 4] = ["no_locks", "same_size", "same_disp_unit", NONCONTIGUOUS];
const ORDERING: &str = "accumulate_ordering";
const OPERATIONS: &str = "accumulate_ops";
const GRANULARITY: &str = "mpi_accumulate_granularity";

/// The hints of a window that is given none.
pub(super) fn defaults() -> Result<Info> {
    let mut hints = Info::new();
    let others =
        [(ORDERING, "rar,raw,war,waw"), (OPERATIONS, "same_op_no_op"), (GRANULARITY, "0"), MEMORY_KINDS];
    FLAGS
        .map(|flag| (flag, "false"))
        .into_iter()
        .chain(others)
        .try_for_each(|(key, value)| hints.set(key, value))?;
    Ok(hints)
}

/// `hints`, changed by what the program has `given`. The layout of memory is chosen only while the window `is_new`.
pub(super) fn changed(mut hints: Info, given: &Info, is_new: bool) -> Result<Info> {
    for key in FLAGS.into_iter().filter(|&key| is_new || key != NONCONTIGUOUS) {
        given.flag(key)?.map_or(Ok(()), |flag| hints.set(key, &flag.to_string()))?;
    }
    let mut take = |key, cure, clean: &dyn Fn(&str) -> Option<String>| {
        let Some(value) = given.hint(key) else { return Ok(()) };
        let refusal = || error!(InfoValue, "info key {key} has the value {value:?}; use {cure}");
        hints.set(key, &clean(&value.to_ascii_lowercase()).ok_or_else(refusal)?)
    };
    take(ORDERING, "\"none\", or some of rar, raw, war and waw with commas", &|value| {
        let orders: Vec<_> =
            value.split(',').map(str::trim).filter(|it| !["", "none"].contains(it)).collect();
        let known = ORDERS.into_iter().filter(|order| orders.contains(order)).collect::<Vec<_>>().join(",");
        orders
            .iter()
            .all(|it| ORDERS.contains(it))
            .then(|| if known.is_empty() { "none".to_owned() } else { known })
    })?;
    take(OPERATIONS, "same_op or same_op_no_op", &|value| {
        ["same_op", "same_op_no_op"].contains(&value).then(|| value.to_owned())
    })?;
    take(GRANULARITY, "a number of bytes", &|value| Some(value.parse::<usize>().ok()?.to_string()))?;
    if is_new {
        take(MEMORY_ALIGNMENT, "a power of two up to 2^30", &|value| {
            Some(value.parse::<usize>().ok().filter(|it| it.is_power_of_two() && *it <= 1 << 30)?.to_string())
        })?;
    }
    Ok(hints)
}

/// What allocated memory must be aligned to.
pub(super) fn alignment(hints: &Info) -> usize {
    hints.get(MEMORY_ALIGNMENT).and_then(|value| value.parse().ok()).unwrap_or(1)
}

/// Whether the parts must lie end to end.
pub(super) fn are_contiguous(flavor: Flavor, hints: &Info) -> bool {
    flavor == Flavor::Shared && hints.get(NONCONTIGUOUS) != Some("true")
}
