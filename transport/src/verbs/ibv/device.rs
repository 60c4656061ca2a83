//! Devices, what they say about themselves, and their events.

use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::net::Ipv6Addr;
use std::os::fd::BorrowedFd;

use super::sys::{self, ibv_event_type as kind};
use super::{Handle, never_block, status, string};

/// An open device.
pub struct Device {
    pub(super) context: Handle<sys::ibv_context>,
    /// Whether it speaks InfiniBand's transport, as RoCE does and iWARP does not.
    pub infiniband_transport: bool,
    pub limits: sys::ibv_device_attr,
}

/// One port of a device.
#[derive(Clone, Debug, Default)]
pub struct Port {
    pub number: u8,
    pub active: bool,
    pub state: String,
    pub ethernet: bool,
    pub lid: u16,
    /// Whether every packet must carry GIDs.
    pub needs_gid: bool,
    pub mtu: u32,
    pub longest_message: u32,
    /// The codes for the link's width and for the speed of a lane.
    pub width_and_speed: (u8, u8),
    pub gids: Vec<Gid>,
    /// The length of its table of partition keys.
    pub partitions: u16,
}

impl Port {
    /// How many entries of that table are looked at.
    pub const MOST_PARTITIONS: u16 = 128;
}

/// An entry of a port's address table.
#[derive(Clone, Copy, Debug)]
pub struct Gid {
    pub index: u32,
    pub kind: GidKind,
    pub address: Ipv6Addr,
}

impl Gid {
    /// Whether InfiniBand's routers can find the port by it.
    pub fn is_routable(&self) -> bool {
        self.kind == GidKind::InfiniBand && floating_lid(self.address.octets()).is_some()
    }
}

/// The LID that leads to a port from other InfiniBand subnets, if the subnet manager has put one in this GID. The
/// subnet's number follows it.
pub(super) fn floating_lid(gid: [u8; 16]) -> Option<u16> {
    let [0xfe, 0xc0, 0, 0, high, low, ..] = gid else { return None };
    Some(u16::from_be_bytes([high, low])).filter(|&lid| lid != 0)
}

/// The protocol that an address is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GidKind {
    InfiniBand,
    RoceV1,
    RoceV2,
}

/// Something that the device reports outside the completion queue.
pub enum Event {
    /// Nothing works any more.
    Fatal(String),
    /// The queue pair of this number has failed.
    PairFailed(u32, String),
    /// The queue pair of this number will take no more buffers from the shared receive queue.
    LastReceive(u32),
    /// Anything else. A port that goes down may come back before retries run out.
    Harmless,
}

/// Every device's name, with the device or the reason why it does not open.
pub fn devices() -> Vec<(String, io::Result<Device>)> {
    if !sys::is_loaded() {
        return Vec::new();
    }
    let mut count = 0;
    // SAFETY: `count` is writable. The list is null on a kernel with no RDMA support.
    let Ok(list) = Handle::new(unsafe { sys::ibv_get_device_list(&mut count) }) else { return Vec::new() };
    let found = (0..count as usize).map(|index| {
        // SAFETY: the list holds `count` devices until it is freed below.
        unsafe {
            let device = *list.get().add(index);
            (string(sys::ibv_get_device_name(device)), Device::open(device))
        }
    });
    let found = found.collect();
    // SAFETY: open devices outlive the list.
    unsafe { sys::ibv_free_device_list(list.get()) };
    found
}

impl Device {
    /// # Safety
    /// `device` must come from a live device list.
    unsafe fn open(device: *mut sys::ibv_device) -> io::Result<Self> {
        // SAFETY: the caller's promise; the attributes are plain numbers.
        unsafe {
            let mut opened = Self {
                context: Handle::new(sys::ibv_open_device(device))?,
                infiniband_transport: (*device).transport_type == sys::ibv_transport_type::IBV_TRANSPORT_IB,
                limits: zeroed(),
            };
            status(sys::ibv_query_device(opened.context.get(), &mut opened.limits))?;
            never_block(opened.events())?;
            Ok(opened)
        }
    }

    pub fn has_memory_windows(&self) -> bool {
        self.limits.device_cap_flags & sys::ibv_device_cap_flags::IBV_DEVICE_MEM_WINDOW.0 != 0
    }

    pub fn has_atomics(&self) -> bool {
        self.limits.atomic_cap != sys::ibv_atomic_cap::IBV_ATOMIC_NONE
    }

    pub fn ports(&self) -> io::Result<Vec<Port>> {
        let gids = self.gids()?;
        (1..=self.limits.phys_port_cnt).map(|number| self.port(number, &gids)).collect()
    }

    fn port(&self, number: u8, gids: &[(u32, Gid)]) -> io::Result<Port> {
        const ETHERNET: u8 = 2;
        const GRH_REQUIRED: u8 = 1;
        // SAFETY: the call fills the front of a zeroed structure of plain numbers.
        let port = unsafe {
            let mut port: sys::ibv_port_attr = zeroed();
            status(sys::ibv_query_port(self.context.get(), number, (&raw mut port).cast()))?;
            port
        };
        Ok(Port {
            number,
            active: port.state == sys::ibv_port_state::IBV_PORT_ACTIVE,
            // SAFETY: the library names every value.
            state: unsafe { string(sys::ibv_port_state_str(port.state)) },
            ethernet: port.link_layer == ETHERNET,
            lid: port.lid,
            needs_gid: port.link_layer == ETHERNET || port.flags & GRH_REQUIRED != 0,
            mtu: 128 << port.active_mtu.clamp(1, 5),
            longest_message: port.max_msg_sz,
            width_and_speed: (port.active_width, port.active_speed),
            partitions: port.pkey_tbl_len,
            gids: gids.iter().filter(|(port, _)| *port == u32::from(number)).map(|&(_, gid)| gid).collect(),
        })
    }

    /// The addresses of all ports, each with its port's number.
    fn gids(&self) -> io::Result<Vec<(u32, Gid)>> {
        const ENTRY: usize = size_of::<sys::ibv_gid_entry>();
        /// The kernel's answer is limited to 64 KiB.
        const MOST: usize = u16::MAX as usize / ENTRY;
        let mut entries = Vec::<sys::ibv_gid_entry>::with_capacity(MOST);
        // SAFETY: the call fills as many entries as it returns, at most `MOST`.
        unsafe {
            let count = sys::_ibv_query_gid_table(self.context.get(), entries.as_mut_ptr(), MOST, 0, ENTRY);
            entries.set_len(count.try_into().map_err(|_| io::Error::from_raw_os_error(-count as i32))?);
        }
        let gids = entries.iter().map(|entry| {
            let kind = match entry.gid_type {
                sys::IBV_GID_TYPE_ROCE_V2 => GidKind::RoceV2,
                sys::IBV_GID_TYPE_ROCE_V1 => GidKind::RoceV1,
                _ => GidKind::InfiniBand,
            };
            // SAFETY: both views of the union are plain bytes.
            let address = Ipv6Addr::from(unsafe { entry.gid.raw });
            (entry.port_num, Gid { index: entry.gid_index, kind, address })
        });
        Ok(gids.collect())
    }

    /// The port's table of partition keys, up to its last that is in use.
    pub fn partition_keys(&self, port: &Port) -> Vec<u16> {
        let key = |index: u16| {
            let mut key = 0;
            // SAFETY: `key` is writable. After a failure it is 0, which is no key.
            unsafe { sys::ibv_query_pkey(self.context.get(), port.number, index.into(), &mut key) };
            u16::from_be(key)
        };
        let mut keys = Vec::from_iter((0..port.partitions.clamp(1, Port::MOST_PARTITIONS)).map(key));
        while keys.pop_if(|key| *key << 1 == 0).is_some() {}
        keys
    }

    /// Readable while an event waits.
    pub fn events(&self) -> BorrowedFd<'_> {
        // SAFETY: the descriptor is open as long as the context.
        unsafe { BorrowedFd::borrow_raw((*self.context.get()).async_fd) }
    }

    /// Takes the next event and acknowledges it, so that destroying its object will not block.
    pub fn next_event(&self) -> Option<Event> {
        let mut event = MaybeUninit::<sys::ibv_async_event>::zeroed();
        let event = event.as_mut_ptr();
        // SAFETY: the kind is read as an integer, since the library may know more kinds than the binding,
        // and is used as an enum only once it has matched one. A queue pair lives until the acknowledgement.
        unsafe {
            if let Err(cause) = status(sys::ibv_get_async_event(self.context.get(), event)) {
                let passing = matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted);
                return (!passing).then(|| Event::Fatal(cause.to_string()));
            }
            let number = (&raw const (*event).event_type).cast::<u32>().read();
            let among = |kinds: &[kind]| kinds.iter().any(|&kind| kind as u32 == number);
            let name = || string(sys::ibv_event_type_str((*event).event_type));
            let pair = || (*(*event).element.qp).qp_num;
            let taken =
                if among(&[kind::IBV_EVENT_DEVICE_FATAL, kind::IBV_EVENT_CQ_ERR, kind::IBV_EVENT_SRQ_ERR]) {
                    Event::Fatal(name())
                } else if among(&[
                    kind::IBV_EVENT_QP_FATAL,
                    kind::IBV_EVENT_QP_REQ_ERR,
                    kind::IBV_EVENT_QP_ACCESS_ERR,
                ]) {
                    Event::PairFailed(pair(), name())
                } else if among(&[kind::IBV_EVENT_QP_LAST_WQE_REACHED]) {
                    Event::LastReceive(pair())
                } else {
                    Event::Harmless
                };
            sys::ibv_ack_async_event(event);
            Some(taken)
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: whatever was made from the context shares ownership of it, and is gone.
        unsafe { sys::ibv_close_device(self.context.get()) };
    }
}
