//! Leaves out what would make the loader map the C library a second time.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-nostartfiles");
    // Nothing here unwinds, and the linker would keep this routine, with much of the standard library.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--defsym=rust_eh_personality=0");
}
