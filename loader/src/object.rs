//! A program or library that the loader has mapped.

use std::ffi::c_char;
use std::ptr::with_exposed_provenance as at;

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym, PT_TLS};

use crate::text;

const DT_SYMTAB: usize = 6;
const DT_FLAGS: usize = 30;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DF_STATIC_TLS: usize = 0x10;
const STT_TLS: u8 = 6;

/// The public start of glibc's `struct link_map`. Only the loader makes one.
#[repr(C)]
pub struct Object {
    /// What is added to the addresses in the file.
    bias: usize,
    path: *const c_char,
    /// Pairs of a tag and a value, up to the tag 0.
    dynamic: *const [usize; 2],
}

impl Object {
    /// Empty for the program.
    pub fn path(&self) -> &[u8] {
        // SAFETY: the loader keeps the string as long as the object.
        unsafe { text::of_c_string(self.path) }
    }

    fn tag(&self, wanted: usize) -> Option<usize> {
        // SAFETY: nothing is read past the last pair.
        let pairs = (0..).map_while(|index| unsafe { self.dynamic.wrapping_add(index).as_ref() });
        pairs.take_while(|[tag, _]| *tag != 0).find(|[tag, _]| *tag == wanted).map(|[_, value]| *value)
    }

    /// The loader adds the bias in place, unless the section is read-only.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        self.tag(tag).map(|address| at(if address < self.bias { address + self.bias } else { address }))
    }

    /// Whether its code finds thread-local variables at fixed offsets from the thread's own address.
    pub fn has_static_tls(&self) -> bool {
        self.tag(DT_FLAGS).is_some_and(|flags| flags & DF_STATIC_TLS != 0)
    }

    /// Whether it uses a thread-local variable of another object.
    pub fn imports_tls(&self) -> bool {
        let (Some(symbols), Some(hash)) =
            (self.table::<Elf64_Sym>(DT_SYMTAB), self.table::<u32>(DT_GNU_HASH))
        else {
            return false;
        };
        // SAFETY: the hash table's second word counts the symbols that it leaves out. They come first, and
        // the undefined ones are among them.
        unsafe { (0..*hash.add(1) as usize).any(|index| (*symbols.add(index)).st_info & 0xf == STT_TLS) }
    }

    /// The bytes of a library's thread-local variables, with room to align them.
    pub fn tls_size(&self) -> usize {
        // A library is linked at address 0, where its header is. One that was not lies where it asked to.
        if self.bias == 0 || !crate::process::is_mapped(self.bias) {
            return 0;
        }
        // SAFETY: the page is mapped, and a header's segments follow it in the same mapping.
        unsafe {
            let header = &*at::<Elf64_Ehdr>(self.bias);
            let count = text::after(&header.e_ident, b"\x7fELF").map_or(0, |_| header.e_phnum.into());
            let segments = at::<Elf64_Phdr>(self.bias + header.e_phoff as usize);
            let tls = (0..count).map(|index| &*segments.add(index)).find(|segment| segment.p_type == PT_TLS);
            tls.map_or(0, |tls| (tls.p_memsz + tls.p_align) as usize)
        }
    }
}
