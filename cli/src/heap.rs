//! Has glibc keep the memory that a rank frees.
//!
//! Many solvers allocate and free their work arrays in every step. By default glibc hands those back to the kernel,
//! and the next step pays a fault for each page.

use headway_launch::Program;

/// Blocks up to 32 MiB come from the heap, which is as far as glibc itself would go, and 256 MiB may lie free at its top.
/// `GLIBC_TUNABLES` overrides these variables, so a script that sets either later has its way too.
const DEFAULTS: [(&str, usize); 2] =
    [("MALLOC_MMAP_THRESHOLD_", 32 << 20), ("MALLOC_TRIM_THRESHOLD_", 256 << 20)];
/// glibc's settings for when memory goes back to the kernel.
const SETTINGS: [&str; 4] = ["mmap_threshold", "trim_threshold", "mmap_max", "top_pad"];

/// Sets those defaults for `program`, unless its user has chosen any of these settings.
pub fn keep(program: &mut Program) {
    let tunables = program.variable("GLIBC_TUNABLES").unwrap_or_default();
    let is_chosen = |setting: &&str| {
        tunables.to_string_lossy().contains(&format!("glibc.malloc.{setting}="))
            || program.variable(&format!("MALLOC_{}_", setting.to_uppercase())).is_some()
    };
    if !SETTINGS.iter().any(is_chosen) {
        program.environment.extend(DEFAULTS.map(|(name, bytes)| (name.into(), bytes.to_string().into())));
    }
}
