//! What a command line asks for, and the job that this makes in its surroundings.

use std::ffi::OsString;

use headway_launch::{Pattern, Plan, Program, cpus};

use super::across::Across;
use super::allocation::{Allocation, Hosts, Slots};
use super::hosts::{self, Host};
use super::mapping::{Mapping, count};
use super::scheduler::{self, Environment, Slurm};

#[derive(Default)]
pub struct Request {
    /// Its programs have 0 ranks where none are asked for.
    pub plan: Plan,
    /// The hosts of each program. The first program's serve the others that have none.
    pub allocations: Vec<Option<Allocation>>,
    /// What holds for every program that says nothing else.
    pub common: Program,
    pub mapping: Mapping,
    /// Whether the universe is as large as the slots, or the CPUs.
    pub fits_universe: bool,
    /// What the path of a rank's folder of output starts with.
    pub output_folder: Option<OsString>,
    /// Whether the user has said that this host is the one.
    pub local: bool,
    pub leaves_loader: bool,
    pub for_hydra: Vec<OsString>,
    /// The flags that mean nothing to Headway.
    pub passed_over: Vec<String>,
}

impl Request {
    /// The plan, and where it runs if not just here.
    pub fn settle(mut self, environment: Environment) -> Result<(Plan, Option<Across>), String> {
        self.mapping.finish();
        let is_named = self.allocations.iter().any(Option::is_some);
        let slurm = Slurm::find(environment).filter(|_| !self.local);
        if !is_named && !self.local && slurm.is_none() {
            let filed = Some(scheduler::hosts(environment)?).filter(|hosts| !hosts.is_empty());
            self.allocations[0] = filed.map(|filed| Allocation { filed, listed: Vec::new() });
        }
        let (hosts, slots) = if self.allocations.iter().any(Option::is_some) {
            self.lay_out().map(|(hosts, slots)| (Some(hosts), Some(slots)))?
        } else {
            let slurm = slurm.as_ref().filter(|slurm| slurm.is_elsewhere);
            let tasks = scheduler::text(environment, "SLURM_NTASKS").and_then(|text| count(&text));
            let tasks =
                slurm.map_or(tasks, |slurm| slurm.tasks.or(Some(slurm.nodes))).filter(|_| !self.local);
            let mapped = self
                .mapping
                .ranks_per_host
                .map(|each| each.saturating_mul(slurm.map_or(1, |slurm| slurm.nodes)));
            let usual = mapped.or(tasks.filter(|_| self.plan.programs.len() == 1)).unwrap_or(1);
            self.plan
                .programs
                .iter_mut()
                .filter(|program| program.ranks == 0)
                .for_each(|program| program.ranks = usual);
            (None, tasks)
        };

        let Self { mut plan, common, mapping, .. } = self;
        for program in &mut plan.programs {
            program.environment.splice(..0, common.environment.iter().cloned());
            program.search.extend(common.search.iter().cloned());
            program.directory = program.directory.take().or(common.directory.clone());
        }
        if self.fits_universe {
            plan.universe = slots.or(Some(cpus::of_thread().len() as u32));
        }
        if let Some(start) = &self.output_folder {
            // As Open MPI 4 pads them.
            let digits = plan.size().to_string().len();
            plan.streams.files =
                ["/stdout", "/stderr"].map(|end| Some(Pattern::around_rank(start, digits, end)));
        }
        if plan.streams.merged {
            plan.streams.files[1] = None;
        }
        let is_elsewhere = match &hosts {
            Some(hosts) => hosts.names.iter().any(|(name, _)| *name != hosts::here()),
            None => slurm.as_ref().is_some_and(|slurm| slurm.is_elsewhere),
        };
        if is_elsewhere && self.local {
            return Err(
                "--local keeps the job on this host, and others are named; leave out one of the two".into()
            );
        }
        let is_cyclic = mapping.numbers_hosts.unwrap_or(mapping.deals_hosts);
        let across = Across {
            hosts,
            slurm,
            ranks_per_host: mapping.ranks_per_host,
            is_cyclic,
            for_hydra: self.for_hydra,
        };
        Ok((Plan { placement: mapping.placement, ..plan }, is_elsewhere.then_some(across)))
    }

    /// Gives each program its count of ranks. Returns their hosts, and the number of slots.
    fn lay_out(&mut self) -> Result<(Hosts, u32), String> {
        let here = Allocation { listed: vec![Host::named("localhost")], filed: Vec::new() };
        let first = Slots::new(self.allocations[0].as_ref().unwrap_or(&here), &self.mapping);
        let others = self.allocations[1..].iter().map(|own| Some(Slots::new(own.as_ref()?, &self.mapping)));
        let own = Vec::from_iter([None].into_iter().chain(others));
        let (mut sharing, mut slots) = (0, first.count()?);
        for (program, own) in self.plan.programs.iter_mut().zip(&own) {
            let count = own.as_ref().unwrap_or(&first).count()?;
            program.ranks = if program.ranks > 0 { program.ranks } else { count };
            match own {
                Some(_) => slots = slots.saturating_add(count),
                None => sharing += u64::from(program.ranks),
            }
        }
        let (mut shared, mut ranks) = (first.fill(sharing, &self.mapping)?.into_iter(), Vec::new());
        for (program, own) in self.plan.programs.iter().zip(&own) {
            match own {
                Some(own) => ranks.extend(own.fill(program.ranks.into(), &self.mapping)?),
                None => ranks.extend(shared.by_ref().take(program.ranks as usize)),
            }
        }
        Ok((Hosts::of(&ranks), slots))
    }
}
