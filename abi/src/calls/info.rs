//! Info objects.

use headway_mpi::Info;

use crate::prelude::*;
use crate::surroundings;

pub fn mpi_info_create(info: Out<InfoHandle>) -> Result {
    info.set(InfoHandle::create(Info::new())?);
    Ok(())
}

pub fn mpi_info_create_env(argc: c_int, argv: Array<Text>, info: Out<InfoHandle>) -> Result {
    let arguments = if argc <= 0 || argv.as_ptr().is_null() {
        surroundings::arguments()
    } else {
        argv.slice(argc as usize)?.iter().map(|text| Ok(text.get()?.into_owned())).collect::<Result<_>>()?
    };
    info.set(InfoHandle::create(surroundings::environment(arguments))?);
    Ok(())
}

pub fn mpi_info_dup(info: InfoHandle, copy: Out<InfoHandle>) -> Result {
    let pair = |(key, value): (&str, &str)| key.len() + value.len() + 4 * size_of::<String>();
    require_room(info.read(|info| info.iter().map(pair).sum())?, "copy the info object")?;
    copy.set(InfoHandle::create(info.read(Info::clone)?)?);
    Ok(())
}

pub fn mpi_info_free(info: Out<InfoHandle>) -> Result {
    info.get().free()?;
    info.set(MPI_INFO_NULL);
    Ok(())
}

pub fn mpi_info_set(info: InfoHandle, key: Text, value: Text) -> Result {
    let (key, value) = (checked(key)?, value.get().map_err(|failure| failure.within(MPI_ERR_INFO_VALUE))?);
    Ok(info.change(|info| info.set(&key, &value))??)
}

pub fn mpi_info_delete(info: InfoHandle, key: Text) -> Result {
    let key = checked(key)?;
    let old = info.change(|info| info.remove(&key))?;
    old.map(drop).ok_or_else(|| fail!(MPI_ERR_INFO_NOKEY, "the info object has no key {key:?}"))
}

pub fn mpi_info_get_string(
    info: InfoHandle,
    key: Text,
    len: Out<c_int>,
    value: TextOut,
    flag: Out<c_int>,
) -> Result {
    let capacity = room(len.get())?;
    if let Some(found) = look_up(info, key, flag)? {
        value.set(&found, capacity)?;
        len.set(found.len() as c_int + 1);
    }
    Ok(())
}

pub fn mpi_info_get(info: InfoHandle, key: Text, len: c_int, value: TextOut, flag: Out<c_int>) -> Result {
    let capacity = room(len)?.saturating_add(1);
    if let Some(found) = look_up(info, key, flag)? {
        value.set(&found, capacity)?;
    }
    Ok(())
}

pub fn mpi_info_get_valuelen(info: InfoHandle, key: Text, len: Out<c_int>, flag: Out<c_int>) -> Result {
    if let Some(found) = look_up(info, key, flag)? {
        len.set(found.len() as c_int);
    }
    Ok(())
}

pub fn mpi_info_get_nkeys(info: InfoHandle, keys: Out<c_int>) -> Result {
    keys.set(info.read(Info::len)? as c_int);
    Ok(())
}

pub fn mpi_info_get_nthkey(info: InfoHandle, n: c_int, key: TextOut) -> Result {
    info.read(|info| match usize::try_from(n).ok().and_then(|n| info.iter().nth(n)) {
        Some((found, _)) => key.set(found, MPI_MAX_INFO_KEY).map(drop),
        None => Err(fail!(MPI_ERR_ARG, "there is no key number {n} among {} keys", info.len())),
    })?
}

fn checked(key: Text) -> Result<String> {
    let key = key.get().map_err(|failure| failure.within(MPI_ERR_INFO_KEY))?;
    Info::check_key(&key)?;
    Ok(key.into_owned())
}

fn room(len: c_int) -> Result<c_int> {
    if len < 0 { Err(fail!(MPI_ERR_ARG, "the length {len} is negative")) } else { Ok(len) }
}

fn look_up(info: InfoHandle, key: Text, flag: Out<c_int>) -> Result<Option<String>> {
    let key = checked(key)?;
    let found = info.read(|info| info.get(&key).map(str::to_owned))?;
    flag.set(found.is_some().into());
    Ok(found)
}
