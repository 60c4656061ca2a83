//! The variables, events and categories that a tool can find. Their indices never change.

use std::sync::LazyLock;

use headway_meters::{Happening, Meter};
use headway_settings::TABLE;

use super::refuse;
use crate::prelude::*;

/// A performance variable.
#[derive(Clone, Copy)]
pub struct Variable {
    pub name: &'static str,
    pub class: c_int,
    pub meter: Meter,
}

pub static VARIABLES: LazyLock<Vec<Variable>> = LazyLock::new(|| {
    let of = |&meter: &Meter| {
        let class = match meter.peak_name() {
            Some(_) => MPI_T_PVAR_CLASS_LEVEL,
            None if meter.name().contains("bytes") => MPI_T_PVAR_CLASS_AGGREGATE,
            None => MPI_T_PVAR_CLASS_COUNTER,
        };
        let peak =
            meter.peak_name().map(|name| Variable { name, class: MPI_T_PVAR_CLASS_HIGHWATERMARK, meter });
        std::iter::once(Variable { name: meter.name(), class, meter }).chain(peak)
    };
    Meter::ALL.iter().flat_map(of).collect()
});

impl Variable {
    /// A level is always running, and cannot be written.
    pub fn is_level(&self) -> bool {
        self.class == MPI_T_PVAR_CLASS_LEVEL
    }

    pub fn is_peak(&self) -> bool {
        self.class == MPI_T_PVAR_CLASS_HIGHWATERMARK
    }

    pub fn meaning(&self) -> String {
        match self.is_peak() {
            true => format!("The highest value of {}.", self.meter.name()),
            false => self.meter.meaning().to_owned(),
        }
    }
}

/// Each type of event, with its name and its meaning.
pub const EVENTS: [(Happening, &str, &str); 2] = [
    (Happening::Arrival, "message_arrived", "A point-to-point message, or its announcement, has arrived."),
    (Happening::Match, "message_matched", "A point-to-point message has met its receive."),
];

/// The elements of every event: their names, types and places.
pub const ELEMENTS: [(&str, TypeHandle, usize); 4] =
    [("source", MPI_INT, 0), ("tag", MPI_INT, 4), ("bytes", MPI_COUNT, 8), ("communicator", MPI_INT, 16)];

/// The handle of the one enumeration, which names the [`ELEMENTS`].
pub const ELEMENT_NAMES: usize = 0x1000;

pub struct Category {
    pub name: &'static str,
    pub meaning: &'static str,
}

pub const CATEGORIES: [Category; 4] = [
    Category { name: "settings", meaning: "The settings that `headway info` lists." },
    Category { name: "matching", meaning: "The queues of receives and of messages, and flow control." },
    Category { name: "traffic", meaning: "Messages and bytes, by transport and by protocol." },
    Category { name: "progress", meaning: "The helper thread, and waiting." },
];

impl Category {
    pub fn control_variables(&self) -> Vec<usize> {
        (0..TABLE.len()).filter(|_| self.name == "settings").collect()
    }

    pub fn performance_variables(&self) -> Vec<usize> {
        (0..VARIABLES.len()).filter(|&at| VARIABLES[at].meter.topic() == self.name).collect()
    }

    pub fn events(&self) -> Vec<usize> {
        (0..EVENTS.len()).filter(|_| self.name == "matching").collect()
    }
}

/// The entry that a tool means by `index`.
pub fn entry<T>(list: &[T], index: c_int) -> Result<&T> {
    list.get(index as usize).ok_or_else(|| refuse(MPI_T_ERR_INVALID_INDEX))
}

/// The index of the entry that `is_named` accepts.
pub fn index_of<T>(list: &[T], is_named: impl FnMut(&T) -> bool) -> Result<c_int> {
    list.iter().position(is_named).map(|at| at as c_int).ok_or_else(|| refuse(MPI_T_ERR_INVALID_NAME))
}
