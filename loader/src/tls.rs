//! Makes room for the static thread-local storage of a program's libraries.
//!
//! With an auditor, glibc fixes the size of that storage before it has seen them, and they must fit a small
//! reserve. jemalloc, the thread sanitizer or a Fortran library with `threadprivate` arrays does not, and the
//! program would not start. A large reserve for all would come out of every thread's stack. So a program that
//! needs more is started again, before any of its code has run, with a reserve that fits.

use crate::object::Object;
use crate::process::Process;
use crate::text::{self, Text};

const VARIABLE: &[u8] = b"GLIBC_TUNABLES=";
const TUNABLE: &[u8] = b"glibc.rtld.optional_static_tls=";
const DEFAULT_RESERVE: usize = 512;
/// Added to what is needed so far, so that the small libraries that follow cause no further start.
const SLACK: usize = 2048;
/// Ends the variable that is added. glibc passes over tunables that it does not know.
const MARK: &[u8] = b":headway.restarted=1";
/// The name which that variable takes once it has served, so that no child inherits the reserve.
const SPENT: &[u8; VARIABLE.len()] = b"MPIEXEC_LOADER=";

pub struct Demand {
    /// `None` when it is too late, or not possible, to start again.
    reserve: Option<usize>,
    needed: usize,
    /// Whether the program reaches into its libraries' storage, which makes that static too.
    all_is_static: bool,
}

impl Demand {
    pub const NONE: Self = Self { reserve: None, needed: 0, all_is_static: false };

    pub fn begin(&mut self, process: &Process) {
        let given = process.values(VARIABLE).filter_map(|list| text::following(list, TUNABLE)).last();
        // An exec would take the program out of valgrind's hands.
        let is_emulated =
            process.values(b"LD_PRELOAD=").any(|list| text::following(list, b"vgpreload").is_some());
        if process.was_run_directly() && !is_emulated {
            self.reserve = Some(given.map_or(0, text::number).max(DEFAULT_RESERVE));
        }
        process.rename_last_variable(MARK, SPENT);
    }

    /// Counts one more object. The program itself comes first, and glibc has made room for it.
    pub fn add(&mut self, object: &Object, process: &Process, scratch: &mut Text) {
        let Some(reserve) = self.reserve else { return };
        if object.path().is_empty() {
            self.all_is_static |= object.imports_tls();
        } else if self.all_is_static || object.has_static_tls() {
            self.needed += object.tls_size();
        }
        if self.needed > reserve {
            process
                .restart_with(scratch.set(&[VARIABLE, TUNABLE]).push_number(self.needed + SLACK).push(MARK));
            self.end();
        }
    }

    pub fn end(&mut self) {
        self.reserve = None;
    }
}
