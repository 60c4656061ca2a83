//! What can be asked at any time: the clock, versions, the host and the ABI.

use std::sync::LazyLock;

use headway_mpi::Info;
use rustix::time::{ClockId, clock_getres, clock_gettime};

use crate::prelude::*;
use crate::surroundings;

/// Counts from the second in which it was first called, so that a `double` keeps whole nanoseconds for a hundred days.
pub fn mpi_wtime() -> f64 {
    static START: LazyLock<i64> = LazyLock::new(|| clock_gettime(ClockId::Monotonic).tv_sec);
    let (start, now) = (*START, clock_gettime(ClockId::Monotonic));
    (now.tv_sec - start) as f64 + now.tv_nsec as f64 * 1e-9
}

pub fn mpi_wtick() -> f64 {
    let tick = clock_getres(ClockId::Monotonic);
    tick.tv_sec as f64 + tick.tv_nsec as f64 / 1e9
}

pub fn mpi_aint_add(base: Aint, displacement: Aint) -> Aint {
    base.wrapping_add(displacement)
}

pub fn mpi_aint_diff(address: Aint, base: Aint) -> Aint {
    address.wrapping_sub(base)
}

/// It is there for profiling tools to intercept.
pub fn mpi_pcontrol(_level: c_int) -> Result {
    Ok(())
}

pub fn mpi_get_version(version: Out<c_int>, subversion: Out<c_int>) -> Result {
    version.set(MPI_VERSION);
    subversion.set(MPI_SUBVERSION);
    Ok(())
}

pub fn mpi_get_library_version(abi: Abi, version: TextOut, len: Out<c_int>) -> Result {
    let abi = match abi {
        Abi::Standard => format!("standard ABI {MPI_ABI_VERSION}.{MPI_ABI_SUBVERSION}"),
        Abi::Mpich => "ABI of libmpi.so.12".to_owned(),
    };
    let text = format!("Headway {}, MPI {MPI_VERSION}.{MPI_SUBVERSION}, {abi}", env!("CARGO_PKG_VERSION"));
    len.set(version.set(&text, MPI_MAX_LIBRARY_VERSION_STRING)?);
    Ok(())
}

pub fn mpi_get_processor_name(name: TextOut, len: Out<c_int>) -> Result {
    len.set(name.set(&surroundings::host_name(), MPI_MAX_PROCESSOR_NAME)?);
    Ok(())
}

/// The host is the only resource by which Headway can split a communicator.
pub fn mpi_get_hw_resource_info(info: Out<InfoHandle>) -> Result {
    hand_out(info, [("mpi_shared_memory", "true".to_owned())])
}

/// Loaders such as mpi4py's tell the ABIs apart by this.
pub fn mpi_abi_get_version(abi: Abi, major: Out<c_int>, minor: Out<c_int>) -> Result {
    major.set(if abi == Abi::Standard { MPI_ABI_VERSION } else { -1 });
    minor.set(if abi == Abi::Standard { MPI_ABI_SUBVERSION } else { -1 });
    Ok(())
}

pub fn mpi_abi_get_info(info: Out<InfoHandle>) -> Result {
    let sizes = [("aint", size_of::<Aint>()), ("count", size_of::<Count>()), ("offset", size_of::<Count>())];
    hand_out(info, sizes.map(|(name, size)| (format!("mpi_{name}_size"), size.to_string())))
}

/// The Fortran bindings are built in, with gfortran's default kinds.
pub fn mpi_abi_get_fortran_info(info: Out<InfoHandle>) -> Result {
    let sizes = [("logical", 4), ("integer", 4), ("real", 4), ("double_precision", 8)];
    let sizes = sizes.map(|(name, size)| (format!("mpi_{name}_size"), size.to_string()));
    let optional = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 integer16 \
                    real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex";
    let optional = optional.split(' ').map(|name| (format!("mpi_{name}_supported"), "true".to_owned()));
    hand_out(info, sizes.into_iter().chain(optional))
}

pub fn mpi_abi_get_fortran_booleans(size: c_int, yes: Address, no: Address, is_set: Out<c_int>) -> Result {
    if !matches!(size, 1 | 2 | 4 | 8 | 16) {
        return Err(fail!(MPI_ERR_ARG, "no LOGICAL has {size} bytes"));
    }
    for (address, value) in [(yes, 1u128), (no, 0)] {
        let size = size as usize;
        ArrayOut::of(address).slice(size)?.copy_from_slice(&value.to_le_bytes()[..size]);
    }
    is_set.set(1);
    Ok(())
}

pub fn mpi_abi_set_fortran_info(_info: InfoHandle) -> Result {
    Err(fortran_is_fixed())
}

pub fn mpi_abi_set_fortran_booleans(_size: c_int, _yes: Address, _no: Address) -> Result {
    Err(fortran_is_fixed())
}

fn fortran_is_fixed() -> Failure {
    fail!(MPI_ERR_ABI, "Headway has Fortran bindings of its own, for gfortran's default kinds")
}

fn hand_out(out: Out<InfoHandle>, pairs: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Result {
    let mut info = Info::new();
    for (key, value) in pairs {
        info.set(key.as_ref(), &value)?;
    }
    out.set(InfoHandle::create(info)?);
    Ok(())
}
