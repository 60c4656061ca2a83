//! Reads from the environment how this process was started.

use crate::{LaunchError, variables};

/// The most ranks that a job may have.
const MAX_SIZE: u32 = 1 << 24;

const SRUN: &str = "`srun --mpi=pmi2 PROGRAM`, or --mpi=pmix";
const MPIEXEC: &str = "Headway's `mpiexec -n N PROGRAM`";

/// What a launcher that speaks PMI tells each rank.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Invitation {
    pub(super) fd: i32,
    pub(super) rank: u32,
    pub(super) size: u32,
}

/// The invitation in the variables that `get` reads, or `None` if the process is rightly alone.
pub(super) fn invitation(get: impl Fn(&str) -> Option<String>) -> Result<Option<Invitation>, LaunchError> {
    if get(variables::FD).is_none() {
        return refusal(get).map_or(Ok(None), Err);
    }
    let number = |variable, range: std::ops::Range<u32>| {
        let text = get(variable);
        let number = text.as_ref().and_then(|text| text.trim().parse().ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| LaunchError::Environment {
            variable,
            problem: match text {
                Some(text) => format!("is {text:?}, not a number from {} to {}", range.start, range.end - 1),
                None => "is not set".to_owned(),
            },
        })
    };
    let size = number(variables::SIZE, 1..MAX_SIZE + 1)?;
    let rank = number(variables::RANK, 0..size)?;
    Ok(Some(Invitation { fd: number(variables::FD, 0..i32::MAX as u32)? as i32, rank, size }))
}

/// Why a process with no PMI socket must not run. Launchers nest, so the innermost kinds come first.
fn refusal(get: impl Fn(&str) -> Option<String>) -> Option<LaunchError> {
    let counted = [
        ("OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun", MPIEXEC),
        (variables::SIZE, "this launcher", MPIEXEC),
        ("SLURM_STEP_NUM_TASKS", "srun without --mpi", SRUN),
        ("FLUX_JOB_SIZE", "Flux without its simple PMI", "`flux run -o pmi=simple PROGRAM`"),
    ];
    if get("PMI_PORT").is_some() {
        return Some(LaunchError::NoPmi {
            launcher: "Hydra with -pmi-port",
            instead: "it without that flag",
        });
    }
    for (variable, launcher, instead) in counted {
        if let Some(count) = get(variable) {
            return (count.trim() != "1").then_some(LaunchError::NoPmi { launcher, instead });
        }
    }
    let uncounted = ["PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE"].into_iter().any(|name| get(name).is_some());
    uncounted.then_some(LaunchError::NoPmi { launcher: "this launcher", instead: MPIEXEC })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(variables: &[(&str, &str)]) -> Result<Option<Invitation>, String> {
        let get = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        invitation(get).map_err(|error| error.to_string())
    }

    #[test]
    fn a_lone_process_is_a_job_of_one() {
        assert_eq!(given(&[]), Ok(None));
        assert_eq!(given(&[("SLURM_JOB_ID", "7"), ("SLURM_NTASKS", "4")]), Ok(None));
        assert_eq!(given(&[("SLURM_STEP_NUM_TASKS", "1"), ("PMIX_RANK", "0")]), Ok(None));
    }

    #[test]
    fn launchers_without_pmi_are_refused_with_the_command_to_use() {
        assert!(given(&[("SLURM_STEP_NUM_TASKS", "2")]).unwrap_err().contains("use `srun --mpi=pmi2"));
        let open_mpi = given(&[("OMPI_COMM_WORLD_SIZE", "2"), ("SLURM_STEP_NUM_TASKS", "1")]);
        assert!(open_mpi.unwrap_err().contains("Headway's `mpiexec"));
        assert!(given(&[("PMIX_RANK", "0")]).is_err());
        assert!(given(&[("PMI_RANK", "0"), ("PMI_SIZE", "2")]).is_err());
    }

    #[test]
    fn the_invitation_must_make_sense() {
        let with_rank = |rank| given(&[("PMI_FD", "5"), ("PMI_RANK", rank), ("PMI_SIZE", "2")]);
        assert_eq!(with_rank("1"), Ok(Some(Invitation { fd: 5, rank: 1, size: 2 })));
        assert!(with_rank("2").unwrap_err().contains("PMI_RANK is \"2\", not a number from 0 to 1"));
        assert!(given(&[("PMI_FD", "5")]).unwrap_err().contains("PMI_SIZE is not set"));
    }
}
