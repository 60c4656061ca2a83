//! The flags that make a compiler find Headway, and no other library of the standard ABI.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The library's name, as `-l` takes it.
pub const LIBRARY: &str = "mpi_abi";

/// Where an installation's headers and library are.
pub struct Flags {
    pub include: PathBuf,
    pub lib: PathBuf,
    /// The prefix, if other packages are installed there too.
    shared: Option<PathBuf>,
}

impl Flags {
    /// Headway's folders come before the user's. Those of a shared prefix would then hide the user's own build
    /// of any other package there, so links to Headway's files stand in for them.
    pub fn new(prefix: &Path) -> Self {
        let shared = is_shared(prefix).then(|| prefix.to_owned());
        let folder =
            |name| if shared.is_some() { prefix.join(name).join("headway") } else { prefix.join(name) };
        Self { include: folder("include"), lib: folder("lib"), shared }
    }

    pub fn compile(&self) -> Vec<OsString> {
        vec![with("-I", &self.include)]
    }

    /// What goes before the user's words. Unlike a `DT_RUNPATH`, a `DT_RPATH` beats `LD_LIBRARY_PATH`.
    pub fn leading(&self, links: bool) -> Vec<OsString> {
        let linking = [search(&self.lib), vec!["-Wl,--disable-new-dtags".into()]].concat();
        [self.compile(), if links { linking } else { Vec::new() }].concat()
    }

    /// What goes after the user's words. A program that calls MPI only through another library must still
    /// need Headway itself, or that library's search path would choose.
    pub fn trailing(&self, links: bool) -> Vec<OsString> {
        let mut flags = Vec::from_iter(self.shared.iter().map(|prefix| with("-I", &prefix.join("include"))));
        if links {
            let neighbors = self.shared.iter().flat_map(|prefix| search(&prefix.join("lib")));
            let library = ["-Wl,--push-state,--no-as-needed", &format!("-l{LIBRARY}"), "-Wl,--pop-state"];
            flags.extend(neighbors.chain(library.map(OsString::from)));
        }
        flags
    }

    /// For a build system, which puts the user's `-rpath` first. `mpiexec` and `headway exec` beat that, and
    /// with a `DT_RUNPATH` so does `LD_LIBRARY_PATH`.
    pub fn link(&self) -> Vec<OsString> {
        [search(&self.lib), vec!["-Wl,--enable-new-dtags".into(), format!("-l{LIBRARY}").into()]].concat()
    }
}

fn search(lib: &Path) -> Vec<OsString> {
    // Build systems know the second form best, but it splits at commas.
    if lib.as_os_str().as_bytes().contains(&b',') {
        vec![with("-L", lib), "-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), lib.into()]
    } else {
        vec![with("-L", lib), "-Wl,-rpath".into(), with("-Wl,", lib)]
    }
}

/// A compiler searches the system's own prefixes last, whatever its flags say, so those count too.
fn is_shared(prefix: &Path) -> bool {
    let is_ours = |name: &[u8]| {
        ["libmpi_abi.", "headway", "pkgconfig"].iter().any(|ours| name.starts_with(ours.as_bytes()))
    };
    let mut entries = prefix.join("lib").read_dir().into_iter().flatten().flatten();
    ["/usr", "/usr/local"].map(Path::new).contains(&prefix)
        || entries.any(|entry| !is_ours(entry.file_name().as_bytes()))
}

fn with(flag: &str, folder: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), folder.as_os_str()])
}
