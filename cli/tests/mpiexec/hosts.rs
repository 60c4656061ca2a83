//! Jobs of many hosts, handed to a Hydra that starts them all here. The suite `clusters` has real hosts.

use crate::harness::{fails, prints, run};

/// Starts what Hydra would, with a socket that nobody answers.
const HYDRA: &str = r#"cat >mpiexec.hydra <<'END'
#!/bin/bash
while [ "$1" != -f ]; do shift; done
rank=0
while IFS=: read -r host count; do
    for _ in $(seq "$count"); do HOST=$host PMI_FD=5 PMI_RANK=$((rank++)) PMI_SIZE=$4 "${@:5}" 5< <(:) </dev/null; done
done <"$2"
END
chmod +x mpiexec.hydra"#;

#[test]
fn each_rank_gets_its_host_and_its_place_there() {
    let show = "sh -c 'echo $PMI_RANK $HOST$MPI_LOCALRANKID/$MPI_LOCALNRANKS'";
    for (start, expected) in [
        ("mpiexec -H a:2,b", "a0/2 a1/2 b0/1"),
        ("mpiexec -H a,b -n 3", "a0/2 b0/1 a1/2"),
        ("mpiexec -hosts a,b,a -ppn 2", "a0/2 a1/2 b0/2 b1/2"),
        ("mpiexec -H a:3,b --map-by node", "a0/3 b0/1 a1/3 a2/3"),
        ("mpiexec -H a:4,b:4 -n 3 --map-by node --rank-by slot", "a0/2 a1/2 b0/1"),
        ("mpiexec -H a,b --map-by ppr:2:node --rank-by node", "a0/2 b0/2 a1/2 b1/2"),
        ("mpiexec -f <(echo a max_slots=1; echo b) -n 3", "a0/1 b0/2 b1/2"),
        (&format!("mpiexec -H a:2,b -n 1 {show} : -H c {show} : -n 2"), "a0/2 c0/1 a1/2 b0/1"),
        ("printf 'a\\nb\\nb\\n' >nodes; PBS_NODEFILE=nodes mpiexec", "a0/1 b0/2 b1/2"),
        ("printf 'a 2 q UNDEFINED\\nb 1 q UNDEFINED\\n' >nodes; PE_HOSTFILE=nodes mpiexec", "a0/2 a1/2 b0/1"),
    ] {
        prints(
            &format!("{HYDRA}; {start} {show} | sort | cut -d ' ' -f 2 | xargs"),
            &format!("{expected}\n"),
        );
    }
}

#[test]
fn the_first_failure_gives_the_status_and_the_line_whatever_the_launcher_makes_of_it() {
    let job = r#"mpiexec -H a:2,b sh -c 'printf "\036x" >&2; exit $((PMI_RANK * 3))'"#;
    let (status, _, errors) = run(&format!("{HYDRA}; {job}"));
    assert_eq!(status, 3);
    assert_eq!(errors.replace('\n', ""), "\x1ex\x1ex\x1exmpiexec: rank 1 exited with status 3");
    fails(&format!("{HYDRA}; mpiexec -H a,b nowhere"), 127, "\"nowhere\" not found");
    fails(&format!("{HYDRA}; echo 'exit 9' >>mpiexec.hydra; mpiexec -H a,b true"), 9, "mpiexec.hydra exited");
}

#[test]
fn srun_is_given_slurms_own_names_of_the_nodes() {
    let srun = r#"printf '#!/bin/sh\nxargs <$SLURM_HOSTFILE\n' >srun; chmod +x srun"#;
    let job = "SLURM_JOB_NUM_NODES=5 SLURMD_NODENAME=batch-7 SLURM_JOB_NODELIST='batch-7,Q[1,3],quad[1-2]'";
    prints(
        &format!("{srun}; {job} mpiexec -H localhost:2,Q3,q1.site,QUAD2 true"),
        "batch-7 batch-7 Q3 Q1 quad2\n",
    );
}

#[test]
fn with_no_launcher_for_other_hosts_the_error_says_what_to_install() {
    fails("PATH=$PWD mpiexec -H localhost,node.invalid true", 2, "\"node.invalid\", mpiexec needs srun");
    fails("PATH=$PWD SLURM_JOB_NUM_NODES=2 mpiexec true", 2, "slurm-client");
    fails("FLUX_JOB_NNODES=2 mpiexec true", 2, "flux run");
    prints("SLURM_JOB_NUM_NODES=2 mpiexec --local echo here", "here\n");
}
