//! Flags, programs, settings and the mistakes made with them.

use headway_launch::cpus;
use headway_settings::{cores, format_cores};

use crate::harness::{fails, prints, run};

#[test]
fn every_name_and_spelling_starts_ranks() {
    let starts = [
        "mpiexec -n 3",
        "mpirun -np 3",
        "headway run --np=3",
        "mpiexec -n3 --",
        "mpiexec -ppn 3",
        "SLURM_NTASKS=3 mpirun",
        "mpirun --oversubscribe --allow-run-as-root -launcher fork -hosts 127.0.0.1,$(hostname):2 -n 3",
    ];
    for start in starts {
        prints(&format!("{start} sh -c 'echo $PMI_RANK/$PMI_SIZE' | sort"), "0/3\n1/3\n2/3\n");
    }
}

#[test]
fn hosts_start_a_rank_for_each_slot() {
    let file =
        r"printf '\xef\xbb\xbf# caf\xe9\r\nLocalHost Slots=2\r\n\r\nlocalhost:3 # more\r\n127.0.0.1' >hosts";
    for (flags, ranks) in [
        ("-H localhost:4", 4),
        ("--host localhost,localhost:2 -H localhost", 4),
        ("--hostfile hosts", 6),
        ("-f hosts -n 2", 2),
        ("-n 7 -machinefile hosts", 7),
        ("-f hosts -ppn 3", 3),
        ("-f hosts -H localhost", 6),
        ("-f hosts -H localhost:2", 2),
        ("-f <(echo node.invalid slots=0; echo localhost max_slots=3)", 3),
        ("-H localhost:2 echo : -H localhost:3", 5),
        ("-H localhost:2 -n 1 echo :", 3),
    ] {
        prints(&format!("{file}; SLURM_NTASKS=9 mpiexec {flags} echo | wc -l"), &format!("{ranks}\n"));
    }
}

#[test]
fn arguments_reach_the_program_untouched() {
    prints(
        r"mpiexec printf '<%s>' -n '' 'a b' --help '$x' $'\xff' | cat -v",
        "<-n><><a b><--help><$x><M-^?>",
    );
}

#[test]
fn each_program_has_its_own_variables_and_directory() {
    let show = "sh -c 'echo $PMI_RANK $A $B $C $D $(ls mark 2>/dev/null)'";
    prints(
        &format!(
            "mkdir sub; touch sub/mark; D=d mpiexec -x D -x A=a=1 -env B b {show} : -n 2 -genv C c -env A -2 -wdir sub {show} | sort"
        ),
        "0 a=1 b c d\n1 -2 c d mark\n2 -2 c d mark\n",
    );
}

#[test]
fn a_program_is_found_in_either_working_directory() {
    let make =
        "mkdir sub; echo 'echo here' >a; echo 'echo there' >sub/b; chmod +x a sub/b; PATH=/usr/bin:/bin";
    prints(
        &format!("{make}; ./mpiexec a; ./mpiexec -wdir sub ./a; ./mpiexec -wdir sub ./b"),
        "here\nhere\nthere\n",
    );
}

#[test]
fn tracing_and_time_outs_reach_the_ranks_as_settings() {
    prints(
        "mpiexec --timeout 90.5s --trace 't 1' -wdir / printenv HEADWAY_TIMEOUT HEADWAY_TRACE | sed \"s|$(pwd -P)|.|\"",
        "90.5\n./t 1\n",
    );
}

#[test]
fn a_mistake_gets_one_line_with_the_cure() {
    for (script, status, words) in [
        ("mpiexec -n 4 nowhere", 127, "\"nowhere\" not found"),
        ("mpiexec true : ./nowhere", 127, "\"./nowhere\" not found"),
        ("touch plain; mpiexec -n 4 ./plain", 126, "chmod +x"),
        ("echo '#!/nowhere' >s; chmod +x s; mpiexec -n 4 ./s", 126, "interpreter"),
        ("mpiexec", 2, "no program"),
        ("mpiexec true :", 2, "no program"),
        ("mpiexec -n", 2, "-n must be followed by a number"),
        ("mpiexec -n 0 true", 2, "1 or more"),
        ("mpiexec -n -1 true", 2, "1 or more"),
        ("mpiexec -n 4000000000 true", 2, "1 to 65536"),
        ("mpiexec -H localhost:x true", 2, "no number of slots"),
        ("mpiexec -H localhost:4000000000,localhost:4000000000 true", 2, "1 to 65536"),
        ("mpiexec -f /dev/null true", 2, "no host has a slot"),
        ("mpiexec -f <(echo localhost max_slots=2) -n 3 true", 2, "max_slots of 2"),
        ("mpiexec --tag-ouput true", 2, "did you mean --tag-output?"),
        ("mpiexec --tag-output=1 true", 2, "takes no value"),
        ("mpiexec --frobnicate true", 2, "--help"),
        ("mpiexec --bind-to rack true", 2, "core, hwthread"),
        ("mpiexec --timeout soon true", 2, "seconds"),
        ("mpiexec -wdir nowhere true", 2, "\"nowhere\""),
        ("HEADWAY_PROGRES=manual mpiexec -n 4 true", 2, "did you mean HEADWAY_PROGRESS?"),
        ("mpiexec -n 4 -x HEADWAY_WAIT=spin true", 2, "adaptive, poll or sleep"),
        ("HEADWAY_PROGRESS=dedicated:8000 mpiexec -n 4 true", 2, "use one of"),
        ("HEADWAY_WAIT=spin headway info", 2, "adaptive, poll or sleep"),
        ("ulimit -n 64; mpiexec -n 64 sleep 100", 126, "ulimit -n"),
        ("mpicc a.c", 1, "make install"),
    ] {
        fails(script, status, words);
    }
}

/// The CPUs of each rank of a job that `start` starts.
fn masks(start: &str) -> Vec<Vec<usize>> {
    let (status, output, errors) =
        run(&format!("{start} grep Cpus_allowed_list /proc/self/status | cut -f 2"));
    assert_eq!(status, 0, "{errors}");
    output.lines().map(|list| cores(list).unwrap()).collect()
}

#[test]
fn ranks_divide_the_cpus_given_unless_they_outnumber_them() {
    let given = cpus::of_thread();
    let usable = cpus::quota().map_or(given.len(), |quota| given.len().min(quota.max(1.0) as usize));
    let mut divided = masks(&format!("mpiexec -n {}", usable.min(4))).concat();
    divided.sort_unstable();
    assert_eq!(divided, given);
    assert_eq!(masks("mpiexec -n 1"), [&given[..]]);
    assert_eq!(masks("mpiexec -n 1 --bind-to hwthread").concat().len(), 1);
    assert_eq!(masks("mpiexec -n 2 --bind-to none"), [&given[..]; 2]);
    let few = &given[given.len().saturating_sub(2)..];
    assert_eq!(masks(&format!("taskset -c {} mpiexec -n 3 --bind-to core", format_cores(few))), [few; 3]);
}

#[test]
fn placement_is_reported_on_request() {
    let cpu = cpus::of_thread()[0];
    let (_, _, report) = run(&format!("taskset -c {cpu} mpiexec --report-bindings true"));
    assert_eq!(report, format!("mpiexec: rank 0 is bound to CPUs {cpu}\n"));
}

#[test]
fn many_ranks_start_under_a_low_soft_limit_on_descriptors() {
    prints("ulimit -Sn 256; mpiexec -n 256 sh -c 'echo $PMI_RANK' | sort -u | wc -l", "256\n");
}

#[test]
fn the_manual_lists_the_settings_of_the_table() {
    let (_, table, _) = run("headway info --markdown");
    assert!(
        table.contains("HEADWAY_WAIT") && include_str!("../../../docs/settings.md").ends_with(&table),
        "run `make docs`"
    );
}
