//! What `headway info` says about verbs.

use headway_settings::Settings;

use super::adapter::Adapter;
use super::budget::{MORE_LOCKED_MEMORY, locked_memory_limit};
use super::choice::{self, Found};
use super::ibv::{Device, Domain};
use super::partition;
use super::registry::Registry;

/// Below this limit on locked memory, large messages are often copied.
const COMFORTABLE: usize = 256 << 20;

/// Lines about this host's devices, ports and limits, with the cure for whatever is wrong.
pub fn describe(settings: &Settings) -> Vec<String> {
    let mut lines = vec![in_use(settings).unwrap_or_else(|why| format!("not available: {why}"))];
    let (found, devices) = choice::survey();
    for (found, device) in found.iter().zip(&devices) {
        lines.extend(device_lines(found, device.as_ref()));
    }
    if !found.is_empty() {
        lines.push(match locked_memory_limit() {
            None => "locked memory: no limit".to_owned(),
            Some(limit) if limit >= COMFORTABLE => format!("locked memory: {} MiB", limit >> 20),
            Some(limit) => format!(
                "locked memory: {} KiB, past which messages are copied; {MORE_LOCKED_MEMORY}",
                limit >> 10
            ),
        });
    }
    lines
}

fn in_use(settings: &Settings) -> Result<String, crate::Error> {
    let safe_from_fork = Domain::protect_from_fork().is_ok();
    let (adapter, inbox, _) = Adapter::open(settings, 0, 2)?;
    let (pair, _) = adapter.pair(&adapter.completions, adapter.budget.depth)?;
    let memory = Registry::new(&adapter, settings, safe_from_fork).describe(&adapter);
    Ok(format!(
        "uses {}; {} bytes inline, send queues of {}, {} KiB of receive buffers; {memory}",
        adapter.choice,
        pair.inline,
        pair.depth,
        inbox.bytes() >> 10
    ))
}

fn device_lines((name, ports): &Found, device: Option<&Device>) -> Vec<String> {
    let (Ok(ports), Some(device)) = (ports, device) else {
        return ports.as_ref().err().map(|why| format!("{name}: {why}")).into_iter().collect();
    };
    let mut lines = vec![format!(
        "{name}: at most {} queue pairs, {} completions and {} registrations; {} memory windows; {} atomics",
        device.limits.max_qp,
        device.limits.max_cqe,
        device.limits.max_mr,
        if device.has_memory_windows() { "has" } else { "no" },
        if device.has_atomics() { "has" } else { "no" }
    )];
    for port in ports {
        let lid = if port.ethernet {
            String::new()
        } else {
            format!(", LID {}, partition keys {}", port.lid, partition::list(&device.partition_keys(port)))
        };
        let facts = choice::address(port, None).map(|_| {
            let (rate, longest) = (f64::from(choice::rate(port)) / 1000.0, port.longest_message >> 20);
            format!("is active{lid}, {rate} Gbit/s, MTU {}, messages of up to {longest} MiB", port.mtu)
        });
        lines.push(format!("  port {} {}", port.number, facts.unwrap_or_else(|why| why)));
        lines.extend(port.gids.iter().map(|gid| format!("    {gid}")));
    }
    lines
}
