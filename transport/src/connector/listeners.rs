//! A process's listening sockets, and the address that leads to them.

use std::net::SocketAddr;
use std::os::fd::OwnedFd;

use headway_settings::Settings;
use serde::{Deserialize, Serialize};

use super::addresses::{self, Local};
use super::socket;
use crate::Error;

/// What a process publishes: under 300 bytes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Address {
    pub(super) listeners: Vec<SocketAddr>,
    /// A port at which its host's kernel answers, however full the listeners' queues are.
    pub(super) probe_port: Option<u16>,
}

#[derive(Default)]
pub(super) struct Listeners {
    pub(super) sockets: Vec<OwnedFd>,
    pub(super) address: Address,
    /// Keeps others from listening at the probe port.
    reservation: Option<OwnedFd>,
    /// Whether they listen wherever the settings allow.
    pub(super) is_wide: bool,
}

impl Listeners {
    /// Listens on the interface that `settings` names, else on loopback or on all interfaces.
    /// Earlier sockets stay, since peers may have their addresses.
    pub(super) fn open(
        &mut self,
        locals: &[Local],
        settings: &Settings,
        loopback_only: bool,
    ) -> Result<(), Error> {
        let chosen = addresses::choose(locals, settings.interface.as_deref(), loopback_only)?;
        let exactly = loopback_only || settings.interface.is_some();
        let (sockets, listeners) = addresses::listen(&chosen, exactly, settings.ports.as_ref())?;
        let probe_port = match settings.ports.clone() {
            // A firewall may let only these through. The last ones are the likeliest to be free.
            Some(ports) => ports.rev().find(|&port| listeners.iter().all(|at| at.port() != port)),
            None => {
                let (reservation, port) =
                    socket::reserve_port(listeners[0].ip()).map_err(Error::while_trying("reserve a port"))?;
                self.reservation = Some(reservation);
                Some(port)
            }
        };
        self.sockets.extend(sockets);
        self.address = Address { listeners, probe_port };
        self.is_wide = !loopback_only || settings.interface.is_some();
        Ok(())
    }
}
