//! The names of rdma-sys, with the functions of libibverbs looked up when they are first needed. So one build
//! runs on hosts that have the library and on those that have not. What runs for each message is inline, and
//! goes straight to the card's provider.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

pub use rdma_sys::*;

/// Whether the functions may be called.
pub fn is_loaded() -> bool {
    FUNCTIONS.is_some()
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        // SAFETY: each type is that of verbs.h, and the library stays loaded.
        static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(|| unsafe {
            let library = libc::dlopen(c"libibverbs.so.1".as_ptr(), libc::RTLD_NOW);
            if library.is_null() {
                return None;
            }
            Some(Functions {
                $($name: std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($type),*) $(-> $result)?>>(
                    libc::dlsym(library, concat!(stringify!($name), "\0").as_ptr().cast()),
                )?,)*
            })
        });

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

functions! {
    _ibv_query_gid_table(context: *mut ibv_context, entries: *mut ibv_gid_entry, most: usize, flags: u32, size: usize) -> isize;
    ibv_ack_async_event(event: *mut ibv_async_event);
    ibv_ack_cq_events(queue: *mut ibv_cq, count: c_uint);
    ibv_alloc_pd(context: *mut ibv_context) -> *mut ibv_pd;
    ibv_close_device(context: *mut ibv_context) -> c_int;
    ibv_create_comp_channel(context: *mut ibv_context) -> *mut ibv_comp_channel;
    ibv_create_cq(context: *mut ibv_context, capacity: c_int, own: *mut c_void, channel: *mut ibv_comp_channel, vector: c_int) -> *mut ibv_cq;
    ibv_create_qp(domain: *mut ibv_pd, wanted: *mut ibv_qp_init_attr) -> *mut ibv_qp;
    ibv_create_srq(domain: *mut ibv_pd, wanted: *mut ibv_srq_init_attr) -> *mut ibv_srq;
    ibv_dealloc_pd(domain: *mut ibv_pd) -> c_int;
    ibv_dereg_mr(region: *mut ibv_mr) -> c_int;
    ibv_destroy_comp_channel(channel: *mut ibv_comp_channel) -> c_int;
    ibv_destroy_cq(queue: *mut ibv_cq) -> c_int;
    ibv_destroy_qp(pair: *mut ibv_qp) -> c_int;
    ibv_destroy_srq(queue: *mut ibv_srq) -> c_int;
    ibv_event_type_str(event: ibv_event_type) -> *const c_char;
    ibv_fork_init() -> c_int;
    ibv_free_device_list(list: *mut *mut ibv_device);
    ibv_get_async_event(context: *mut ibv_context, event: *mut ibv_async_event) -> c_int;
    ibv_get_cq_event(channel: *mut ibv_comp_channel, queue: *mut *mut ibv_cq, own: *mut *mut c_void) -> c_int;
    ibv_get_device_list(count: *mut c_int) -> *mut *mut ibv_device;
    ibv_get_device_name(device: *mut ibv_device) -> *const c_char;
    ibv_is_fork_initialized() -> ibv_fork_status;
    ibv_modify_qp(pair: *mut ibv_qp, attributes: *mut ibv_qp_attr, given: c_int) -> c_int;
    ibv_open_device(device: *mut ibv_device) -> *mut ibv_context;
    ibv_port_state_str(state: ibv_port_state::Type) -> *const c_char;
    ibv_query_device(context: *mut ibv_context, limits: *mut ibv_device_attr) -> c_int;
    ibv_query_pkey(context: *mut ibv_context, port: u8, index: c_int, key: *mut u16) -> c_int;
    ibv_query_port(context: *mut ibv_context, number: u8, port: *mut _compat_ibv_port_attr) -> c_int;
    ibv_reg_mr(domain: *mut ibv_pd, start: *mut c_void, length: usize, access: c_int) -> *mut ibv_mr;
    ibv_wc_status_str(status: ibv_wc_status::Type) -> *const c_char;
}
