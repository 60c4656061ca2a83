//! The names of rdma-sys, with the functions of libibverbs looked up when they are first needed. So one build
//! runs on hosts that have the library and on those that have not. What runs for each message goes straight to
//! the card's provider.
//!
//! After using a further name in this folder, run `transport/bindings/generate`.

use std::ffi::c_int;

macro_rules! functions {
    ($(pub fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        // SAFETY: each type is that of verbs.h, and the library stays loaded.
        static FUNCTIONS: std::sync::LazyLock<Option<Functions>> = std::sync::LazyLock::new(|| unsafe {
            let library = dlopen(c"libibverbs.so.1".as_ptr(), RTLD_NOW);
            if library.is_null() {
                return None;
            }
            Some(Functions {
                $($name: std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($type),*) $(-> $result)?>>(
                    dlsym(library, concat!(stringify!($name), "\0").as_ptr().cast()),
                )?,)*
            })
        });

        /// Whether the functions may be called.
        pub fn is_loaded() -> bool {
            FUNCTIONS.is_some()
        }

        $(
            /// # Safety
            /// As in libibverbs, which must be [loaded](is_loaded).
            pub unsafe fn $name($($argument: $type),*) $(-> $result)? {
                // SAFETY: the caller's promise.
                unsafe { (FUNCTIONS.as_ref().expect("each object comes from a device").$name)($($argument),*) }
            }
        )*
    };
}

mod generated;

pub use generated::*;

/// The calls that verbs.h has inline. Each is an entry in the table of its first argument's device.
macro_rules! provided {
    ($($name:ident = $entry:ident($object:ident: $kind:ty $(, $argument:ident: $type:ty)*) -> $result:ty, or $absent:expr;)*) => {$(
        /// # Safety
        /// As in libibverbs.
        #[inline(always)]
        pub unsafe fn $name($object: *mut $kind $(, $argument: $type)*) -> $result {
            // SAFETY: the caller's promise.
            unsafe { (*(*$object).context).ops.$entry.map_or($absent, |call| call($object $(, $argument)*)) }
        }
    )*};
}

provided! {
    ibv_alloc_mw = alloc_mw(domain: ibv_pd, kind: ibv_mw_type::Type) -> *mut ibv_mw, or std::ptr::null_mut();
    ibv_bind_mw = bind_mw(pair: ibv_qp, window: *mut ibv_mw, to: *mut ibv_mw_bind) -> c_int, or libc::EOPNOTSUPP;
    ibv_dealloc_mw = dealloc_mw(window: ibv_mw) -> c_int, or libc::EOPNOTSUPP;
    ibv_poll_cq = poll_cq(queue: ibv_cq, most: c_int, into: *mut ibv_wc) -> c_int, or -1;
    ibv_post_send = post_send(pair: ibv_qp, first: *mut ibv_send_wr, bad: *mut *mut ibv_send_wr) -> c_int, or libc::EOPNOTSUPP;
    ibv_post_srq_recv = post_srq_recv(queue: ibv_srq, first: *mut ibv_recv_wr, bad: *mut *mut ibv_recv_wr) -> c_int, or libc::EOPNOTSUPP;
    ibv_req_notify_cq = req_notify_cq(queue: ibv_cq, solicited_only: c_int) -> c_int, or libc::EOPNOTSUPP;
}
