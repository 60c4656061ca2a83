//! The [`Datatype`] of each predefined type.

use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::{Bounds, Constructor, Datatype, Node, Predefined, predefined};

macro_rules! statics {
    ($($variant:ident $constant:ident $name:literal: $class:expr, $scalar:ident;)*) => {
        impl Datatype {
            $(
                #[doc = concat!("`", $name, "`")]
                pub const $constant: Datatype =
                    Datatype(NonNull::from_ref(&NODES[Predefined::$variant as usize]));
            )*
        }

        static NODES: [Node; Predefined::ALL.len()] = [$(Predefined::$variant.node()),*];
        static DATATYPES: [Datatype; Predefined::ALL.len()] = [$(Datatype::$constant),*];
    };
}

predefined::table!(statics);

impl Predefined {
    /// The type itself.
    #[inline]
    pub const fn datatype(self) -> &'static Datatype {
        &DATATYPES[self as usize]
    }

    /// The bytes of data in one value.
    pub const fn size(self) -> usize {
        Bounds::of_predefined(self).size
    }

    /// Whether values leave gaps in memory, as some value-index pairs do.
    pub const fn has_padding(self) -> bool {
        self.size() != Bounds::of_predefined(self).upper as usize
    }

    const fn node(self) -> Node {
        Node {
            constructor: Constructor::Predefined(self),
            plain: !self.has_padding(),
            bounds: Bounds::of_predefined(self),
            depth: 0,
            equivalent: None,
            committed: AtomicBool::new(true),
            elementwise: AtomicBool::new(false),
            compiled: OnceLock::new(),
            label: AtomicUsize::new(0),
        }
    }
}
