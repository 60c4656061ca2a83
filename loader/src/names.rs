//! Which libraries are MPI's, and what Headway has in their place.

use crate::text::after;

pub enum Verdict {
    /// Load this file of Headway's `lib`.
    Ours(&'static [u8]),
    OpenMpi,
    Other,
}

/// MPICH's libraries, also under Debian's names, and their stand-ins.
const MPICH: [(&[u8], &[u8]); 6] = [
    (b"libmpi.so", b"headway/mpich/libmpi.so.12"),
    (b"libmpich.so", b"headway/mpich/libmpi.so.12"),
    (b"libmpifort.so", b"headway/mpich/libmpifort.so.12"),
    (b"libmpichfort.so", b"headway/mpich/libmpifort.so.12"),
    (b"libmpicxx.so", b"headway/mpich/libmpicxx.so.12"),
    (b"libmpichcxx.so", b"headway/mpich/libmpicxx.so.12"),
];

/// Judges a name or a path that a program needs, or passes to `dlopen`.
pub fn judge(wanted: &[u8]) -> Verdict {
    let file = wanted.rsplit(|&byte| byte == b'/').next().unwrap_or(wanted);
    // A path to a library of the standard ABI, as in `LD_PRELOAD`, is the user's choice of library.
    if after(wanted, b"libmpi_abi.so").is_some_and(|version| fits(version, b".1")) {
        return Verdict::Ours(b"libmpi_abi.so.1");
    }
    // A path to one of MPICH's is rather a guess: mpi4py tries the `lib` of its environment first.
    for (theirs, ours) in &MPICH {
        if after(file, theirs).is_some_and(|version| fits(version, b".12")) {
            return Verdict::Ours(ours);
        }
    }
    // Each of Open MPI's other libraries needs this one.
    match after(file, b"libmpi.so") {
        Some(version) if fits(version, b".40") || fits(version, b".20") => Verdict::OpenMpi,
        _ => Verdict::Other,
    }
}

/// Whether what follows `.so` names no version, or `major` with or without its minor ones.
fn fits(version: &[u8], major: &[u8]) -> bool {
    version.is_empty() || matches!(after(version, major), Some([] | [b'.', ..]))
}
