//! Takes the place of the verbs transport in a build without it.

use std::sync::Arc;

use headway_settings::Settings;

use crate::{Directory, Error, Transport};

fn absent() -> Error {
    Error(
        "this build of Headway has no verbs transport; install libibverbs-dev, librdmacm-dev and libclang-dev, \
         then run `make install` again or give cargo `--features verbs`"
            .into(),
    )
}

pub fn open(_: &Arc<Directory>, _: &Settings, _loopback_only: bool) -> Result<Box<dyn Transport>, Error> {
    Err(absent())
}

pub fn joins(_: &[u8], _: &[u8]) -> Result<(), Error> {
    Err(absent())
}

pub fn describe(_: &Settings) -> Vec<String> {
    vec![format!("not available: {}", absent())]
}
