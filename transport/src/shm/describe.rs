//! What `headway info` says about shared memory.

use headway_settings::{Settings, SingleCopy};
use headway_sync::fence::{self, Reach};

use super::lending::RINGS;
use super::{MAX_FRAME, MAX_WRITERS};
use crate::single_copy;

/// Lines about the limits of shared memory, and about what this kernel allows it.
pub(crate) fn describe(settings: &Settings) -> Vec<String> {
    let large = match settings.single_copy {
        SingleCopy::Never => "large messages take the rings, because HEADWAY_SINGLE_COPY is never",
        _ if single_copy::is_allowed() => "large messages may be copied straight from process to process",
        _ => "large messages take the rings, because process_vm_readv is forbidden; in a container, allow it",
    };
    let fences = if fence::enable(Reach::Host) {
        "membarrier works"
    } else {
        "membarrier is forbidden or missing, so each message costs a memory fence"
    };
    let limits = format!(
        "frames of {} KiB; rings for a rank's {RINGS} busiest peers; at most {MAX_WRITERS} ranks a host",
        MAX_FRAME >> 10
    );
    vec![limits, large.to_owned(), fences.to_owned()]
}
