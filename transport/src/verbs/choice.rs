//! Choosing a device, a port and an address, or saying why there is none.

use std::fmt;

use headway_settings::Settings;
use serde::{Deserialize, Serialize};

use super::ibv::{self, Device, Gid, GidKind, Port};
use crate::Error;

/// A kind of network. Only ports on the same kind reach each other. Later kinds are preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fabric {
    RoceV1,
    RoceV2LinkLocal,
    RoceV2Ipv6,
    RoceV2Ipv4,
    InfiniBand,
}

impl Fabric {
    pub fn of(gid: &Gid) -> Self {
        match gid.kind {
            GidKind::InfiniBand => Self::InfiniBand,
            GidKind::RoceV1 => Self::RoceV1,
            GidKind::RoceV2 if gid.address.to_ipv4_mapped().is_some() => Self::RoceV2Ipv4,
            GidKind::RoceV2 if gid.address.is_unicast_link_local() => Self::RoceV2LinkLocal,
            GidKind::RoceV2 => Self::RoceV2Ipv6,
        }
    }
}

impl fmt::Display for Fabric {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::RoceV1 => "RoCE v1",
            Self::RoceV2LinkLocal => "RoCE v2, link-local",
            Self::RoceV2Ipv6 => "RoCE v2, IPv6",
            Self::RoceV2Ipv4 => "RoCE v2, IPv4",
            Self::InfiniBand => "InfiniBand",
        })
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "GID {} ({}; {})", self.index, self.address.to_canonical(), Fabric::of(self))
    }
}

/// A device's name, and its ports or the reason why it is of no use.
pub type Found = (String, Result<Vec<Port>, String>);

/// Looks at every device. The second list holds, in the same order, those that opened.
pub fn survey() -> (Vec<Found>, Vec<Option<Device>>) {
    let look = |device: &Device| {
        if !device.infiniband_transport || device.limits.max_srq == 0 || device.limits.max_qp_rd_atom == 0 {
            return Err("it is not an InfiniBand or RoCE device with shared receive queues and reads".into());
        }
        device.ports().map_err(|cause| format!("its ports cannot be queried ({cause})"))
    };
    let found = ibv::devices().into_iter().map(|(name, opened)| match opened {
        Ok(device) => ((name, look(&device)), Some(device)),
        Err(cause) => {
            ((name, Err(format!("it does not open ({cause}); allow access to /dev/infiniband"))), None)
        }
    });
    found.unzip()
}

/// The link's rate in Mbit/s.
pub fn rate(port: &Port) -> u32 {
    let decode = |code: u8, values: &[u32]| values.get(code.trailing_zeros() as usize).copied();
    let (width, speed) = port.width_and_speed;
    let lanes = decode(width, &[1, 4, 8, 12, 2]).unwrap_or(1);
    // The speeds that are too new for this field read as 0.
    lanes * decode(speed, &[2500, 5000, 10_000, 10_000, 14_000, 25_000, 50_000, 100_000]).unwrap_or(200_000)
}

/// Where this process joins the fabric.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The device's place in the survey.
    pub device: usize,
    pub name: String,
    pub port: Port,
    pub gid: Gid,
}

impl Choice {
    pub fn fabric(&self) -> Fabric {
        Fabric::of(&self.gid)
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} port {}, {}", self.name, self.port.number, self.gid)
    }
}

/// The best active port that the settings allow: by fabric, then by rate, then the first.
pub fn choose(found: &[Found], settings: &Settings) -> Result<Choice, Error> {
    if found.is_empty() {
        return Err(Error(
            "no RDMA device was found; load the card's driver and ib_uverbs and install libibverbs with its \
             provider (Debian: ibverbs-providers), or use HEADWAY_TRANSPORT=tcp"
                .into(),
        ));
    }
    let named =
        |name: &str| settings.verbs_device.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(name));
    let (mut usable, mut reasons) = (Vec::new(), Vec::new());
    for (device, (name, ports)) in found.iter().enumerate().filter(|(_, (name, _))| named(name)) {
        let ports = match ports {
            Ok(ports) => ports,
            Err(why) => {
                reasons.push(format!("{name} is of no use: {why}"));
                continue;
            }
        };
        if let Some(wanted) =
            settings.verbs_port.filter(|&wanted| ports.iter().all(|port| port.number != wanted))
        {
            let numbers = list(ports.iter().map(|port| port.number));
            reasons.push(format!(
                "{name} has no port {wanted}; set HEADWAY_VERBS_PORT to {numbers} or unset it"
            ));
        }
        for port in ports.iter().filter(|port| settings.verbs_port.is_none_or(|wanted| wanted == port.number))
        {
            match address(port, settings.verbs_gid) {
                Ok(gid) => usable.push(Choice { device, name: name.clone(), port: port.clone(), gid }),
                Err(why) => reasons.push(format!("{name} port {} {why}", port.number)),
            }
        }
    }
    if let (Some(wanted), true) = (&settings.verbs_device, usable.is_empty() && reasons.is_empty()) {
        let names = list(found.iter().map(|(name, _)| name));
        reasons.push(format!(
            "there is no RDMA device {wanted:?}; set HEADWAY_VERBS_DEVICE to {names} or unset it"
        ));
    }
    let best = usable.into_iter().rev().max_by_key(|choice| (choice.fabric(), rate(&choice.port)));
    best.ok_or_else(|| Error(reasons.join("; ")))
}

/// The address to use on `port`, or what is wrong with the port and the cure.
pub fn address(port: &Port, wanted: Option<u8>) -> Result<Gid, String> {
    if !port.active {
        let cure = if port.ethernet { "bring its network interface up" } else { "start a subnet manager" };
        return Err(format!("is not active (its state is {}); check the cable and {cure}", port.state));
    }
    let usable = port.gids.iter().filter(|gid| u8::try_from(gid.index).is_ok());
    let allowed = usable.clone().filter(|gid| wanted.is_none_or(|wanted| gid.index == wanted.into()));
    match (allowed.rev().max_by_key(|gid| (Fabric::of(gid), gid.is_routable())), wanted) {
        (Some(gid), _) => Ok(*gid),
        (None, Some(wanted)) if !port.gids.is_empty() => Err(format!(
            "has no GID {wanted}; unset HEADWAY_VERBS_GID or set it to the number of {}",
            list(usable)
        )),
        (None, _) => Err("has no GID; give its network interface an IP address".into()),
    }
}

fn list(items: impl Iterator<Item = impl fmt::Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(" or ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port(number: u8, speed: u8, gids: &[(GidKind, &str)]) -> Port {
        let gids =
            (0..).zip(gids).map(|(index, &(kind, text))| Gid { index, kind, address: text.parse().unwrap() });
        let gids: Vec<Gid> = gids.collect();
        let ethernet = gids.iter().all(|gid| gid.kind != GidKind::InfiniBand);
        Port { number, active: true, ethernet, width_and_speed: (2, speed), gids, ..Port::default() }
    }

    fn roce(number: u8, speed: u8) -> Port {
        use GidKind::{RoceV1, RoceV2};
        let ipv4 = "::ffff:192.0.2.1";
        port(number, speed, &[(RoceV1, "fe80::1"), (RoceV2, "fe80::1"), (RoceV1, ipv4), (RoceV2, ipv4)])
    }

    fn chosen(found: &[Found], given: &[(&str, &str)]) -> String {
        let mut settings = Settings::default();
        given.iter().for_each(|(name, value)| settings.set(name, value).unwrap());
        choose(found, &settings).map_or_else(|error| error.0, |choice| choice.to_string())
    }

    #[test]
    fn the_best_active_port_and_address_win_unless_settings_say_otherwise() {
        let infiniband = port(1, 4, &[(GidKind::InfiniBand, "fe80::2")]);
        let down = Port { active: false, ..infiniband.clone() };
        let mut found = vec![
            ("a".into(), Ok(vec![down])),
            ("b".into(), Ok(vec![roce(1, 4), roce(2, 32)])),
            ("c".into(), Ok(vec![roce(1, 32)])),
        ];
        assert_eq!(chosen(&found, &[]), "b port 2, GID 3 (192.0.2.1; RoCE v2, IPv4)");
        let given = [("verbs_device", " B "), ("verbs_port", "1"), ("verbs_gid", "0")];
        assert_eq!(chosen(&found, &given), "b port 1, GID 0 (fe80::1; RoCE v1)");
        found.push(("d".into(), Ok(vec![infiniband])));
        assert_eq!(chosen(&found, &[]), "d port 1, GID 0 (fe80::2; InfiniBand)");
    }

    #[test]
    fn each_refusal_gives_the_cause_and_the_cure() {
        let one = |port| [("a".to_owned(), Ok(vec![port]))];
        let waiting = Port { active: false, ..port(1, 4, &[(GidKind::InfiniBand, "fe80::2")]) };
        for (said, cause, cure) in [
            (chosen(&[], &[]), "no RDMA device", "ibverbs-providers"),
            (chosen(&one(waiting), &[]), "a port 1 is not active", "subnet manager"),
            (chosen(&one(port(1, 4, &[])), &[]), "has no GID", "IP address"),
            (chosen(&one(roce(1, 4)), &[("verbs_device", "x")]), "no RDMA device \"x\"", "DEVICE to a "),
            (chosen(&one(roce(1, 4)), &[("verbs_port", "2")]), "no port 2", "PORT to 1 "),
            (chosen(&one(roce(1, 4)), &[("verbs_gid", "9")]), "no GID 9", "GID 3 (192.0.2.1"),
        ] {
            assert!(said.contains(cause) && said.contains(cure), "{said}");
        }
    }
}
