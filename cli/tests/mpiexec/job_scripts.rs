//! The flags and files with which job scripts call the launchers of Open MPI, MPICH and Intel MPI.

use headway_launch::cpus;

use crate::harness::{fails, prints, run};

const RANK: &str = "sh -c 'echo $PMI_RANK'";

#[test]
fn everyday_flags_start_the_ranks_that_they_ask_for() {
    for flags in [
        "-np 3 --map-by node --rank-by core --bind-to core:overload-allowed",
        "-np 3 --map-by Socket:PE=1:OVERSUBSCRIBE --rank-by slot --use-hwthread-cpus",
        "--map-by ppr:3:node",
        "-n 3 --map-by :oversubscribe --bind-to l3cache -q",
        "-np3 --bynode --bind-to-none",
        "-n 3 -genvall -envall -map-by numa -bind-to core:1 -bootstrap ssh -usize INFINITE",
        "-perhost 3 -s none -ordered-output",
    ] {
        prints(&format!("mpirun {flags} {RANK} | sort | xargs"), "0 1 2\n");
    }
}

#[test]
fn the_tuning_of_another_library_is_passed_over_in_one_line() {
    let (status, output, errors) = run("mpirun --mca btl ^openib -mca pml ob1 --tune x -n 2 echo ran");
    assert_eq!((status, &*output, errors.lines().count()), (0, "ran\nran\n", 1));
    assert!(errors.contains("--mca btl, -mca pml, --tune"), "{errors}");
}

#[test]
fn a_placement_is_honoured_or_refused() {
    let (given, show) = (cpus::of_thread(), "grep Cpus_allowed_list /proc/self/status | cut -f 2");
    let last = given[given.len() - 1];
    for flags in [format!("--cpu-set {last}"), format!("-bind-to user:{last}")] {
        prints(&format!("mpiexec -n 3 {flags} {show} | xargs"), &format!("{last} {last} {last}\n"));
    }
    prints(&format!("mpiexec --mca hwloc_base_binding_policy hwthread {show}"), &format!("{}\n", given[0]));
    for (flags, words) in [
        ("--map-by core:PE=5000", "do not fit"),
        ("-n 5000 --nooversubscribe", "do not fit"),
        ("-n 5000 --map-by ppr:1:socket", "room for"),
        ("--map-by dist:device=mlx5_0", "--map-by takes"),
        ("--map-by node:nolocal", "--map-by takes"),
        ("-bind-to socket:2", "-bind-to takes"),
        ("--rank-by rack", "--rank-by takes"),
        ("--cpu-set 1023", "CPU 1023 cannot be used"),
        ("--rankfile ranks", "cannot honour --rankfile"),
        ("--mca rmaps_rank_file_path ranks", "cannot honour"),
    ] {
        fails(&format!("mpiexec {flags} true"), 2, words);
    }
}

#[test]
fn ranks_know_their_place_on_the_host() {
    let show = "sh -c 'echo $MPI_LOCALRANKID/$MPI_LOCALNRANKS,$OMPI_COMM_WORLD_LOCAL_RANK'";
    prints(&format!("mpiexec -n 2 {show} : {show} | sort | xargs"), "0/3,0 1/3,1 2/3,2\n");
}

#[test]
fn ranks_keep_their_heap_unless_the_user_has_chosen() {
    let show = "sh -c 'echo $MALLOC_MMAP_THRESHOLD_,$MALLOC_TRIM_THRESHOLD_'";
    for (start, expected) in [
        ("mpiexec", "33554432,268435456\n"),
        ("GLIBC_TUNABLES=glibc.malloc.tcache_count=1 mpiexec", "33554432,268435456\n"),
        ("GLIBC_TUNABLES=glibc.malloc.tcache_count=1:glibc.malloc.top_pad=0 mpiexec", ",\n"),
        ("MALLOC_MMAP_MAX_=0 mpiexec", ",\n"),
        ("mpiexec -x MALLOC_TRIM_THRESHOLD_=5", ",5\n"),
    ] {
        prints(&format!("{start} -n 1 {show}"), expected);
    }
}

#[test]
fn a_file_of_programs_is_read_as_people_write_and_save_it() {
    for file in [
        r"-n 2 -env A a show 'x y'\n-n 1 show z\n",
        r"\xef\xbb\xbf# caf\xe9\r\n\r\n  -np 2 -env A a show \x22x y\x22 # two\r\n// one\r\n\tshow z",
        r"-n 2 \\\r\n  -env A a show x\\ y :\r-n 1 show z :\r",
        r"-genvall\n-n 2 -env A a\nshow 'x y' : show z\n\n",
    ] {
        let make = format!(
            "echo 'echo $PMI_RANK$A/$1' >show; chmod +x show; printf -- $'{}' >job",
            file.replace('\\', r"\\").replace('\'', r"\'")
        );
        for flags in ["-configfile job", "--app=job --oversubscribe", "-configfile <(echo --app job)"] {
            prints(&format!("{make}; mpiexec {flags} | sort"), "0a/x y\n1a/x y\n2/z\n");
        }
    }
    for (file, words) in [
        (r"true\n\n-n two true", "\"job\", line 3: -n takes a number"),
        (r"true\n-n\n2 true", "line 2: -n must be followed"),
        (r"echo \x22a", "line 1: a quote is not closed"),
        (r"true\n-n 2", "no program"),
        (r"# none", "no program"),
        (r"\xff\xfet\0r\0", "save it as UTF-8"),
        (r"-configfile job", "names itself"),
    ] {
        fails(&format!("printf -- '{file}' >job; mpiexec -configfile job"), 2, words);
    }
}

#[test]
fn programs_are_found_on_their_own_path_first() {
    let make = "mkdir a b; echo 'echo a' >a/ls; echo 'echo b' >b/ls; chmod +x ?/ls";
    prints(&format!("{make}; mpiexec -gpath b -path c:a ls : ls | sort"), "a\nb\n");
}

#[test]
fn ranks_inherit_only_the_variables_that_are_listed() {
    let show = "/bin/sh -c 'echo $PMI_RANK$A$B$C$HEADWAY_WAIT'";
    let job = format!("mpiexec -genvlist A,C {show} : -envnone -x B {show} : -envall {show}");
    prints(&format!("A=a B=b C=c HEADWAY_WAIT=poll {job} | sort | xargs"), "0acpoll 1bpoll 2abcpoll\n");
    prints(&format!("A=a B=b mpiexec {show} : -genvlist B {show} | sort | xargs"), "0b 1b\n");
    prints("echo /usr/bin/printenv >job; A=a mpiexec --app job -genvnone | sed -n /^A=/p", "");
}

#[test]
fn output_goes_to_the_files_that_are_named() {
    let talk = "sh -c 'echo o$PMI_RANK; echo e$PMI_RANK >&2'";
    for (flags, then, expected) in [
        (
            "-outfile-pattern o.%r-%g%% -errfile-pattern logs/%h.e%r",
            "cat o.1-0% logs/$(hostname).e0",
            "o1 e0",
        ),
        ("-outfile-pattern=%r.log -errfile-pattern=%r.log", "cat 1.log", "o1 e1"),
        ("-prepend-pattern %r: -outfile-pattern all -errfile-pattern all", "sort all", "0:e0 0:o0 1:e1 1:o1"),
        ("--output-filename 1%r:nocopy", "cat 1%r/1/rank.{0/stdout,1/stderr}", "o0 e1"),
        ("--output-filename d --merge-stderr-to-stdout", "cat d/1/rank.1/*", "e0 e1 o0 o1 o1 e1"),
        ("--output merge,file=f:nocopy", "cat f.0.*", "o0 e0"),
    ] {
        prints(&format!("(mpiexec -n 2 {flags} {talk} | sort; {then}) | xargs"), &format!("{expected}\n"));
    }
    fails("mpiexec -errfile-pattern errors false", 1, "rank 0 exited");
    fails("mpiexec -outfile-pattern o.%z true", 2, "% goes before");
    fails("touch file; mpiexec -outfile-pattern file/%r true", 2, "cannot write to \"file/0\"");
    fails("ln -s /dev/full 0; mpiexec -outfile-pattern %r echo lost", 1, "No space left");
}

#[test]
fn input_goes_to_the_ranks_that_are_named() {
    let count = "sh -c 'echo $PMI_RANK:$(wc -c)'";
    for (which, expected) in
        [("1", "0:0 1:588895 2:0"), ("none", "0:0 1:0 2:0"), ("ALL", "0:588895 1:588895 2:588895")]
    {
        prints(
            &format!("mpiexec --stdin {which} -n 3 {count} < <(seq 100000) | sort | xargs"),
            &format!("{expected}\n"),
        );
    }
    // One rank reads nothing until the other has read all.
    let late = "sh -c 'until [ -e done ]; do sleep 0.01; done; cmp - in'";
    prints(&format!("seq 100000 >in; mpiexec -s all sh -c 'cmp - in && touch done' : {late} : true <in"), "");
    fails("mpiexec --stdin 2 -n 2 true", 2, "no rank 2");
}

#[test]
fn a_tool_runs_the_ranks_that_it_names() {
    let make = "printf '#!/bin/sh -e\\necho $PMI_RANK\\n' >s; chmod +x s";
    let job =
        r#"mpiexec -gtool 'echo "under:":1,3-4' -n 5 ./s | sed "s|$(pwd -P)||" | sort | uniq -c | xargs"#;
    prints(&format!("{make}; {job}"), "1 0 1 2 3 under: /bin/sh -e /s\n");
}

#[test]
fn a_crash_gets_the_command_for_a_backtrace() {
    let (status, _, errors) = run("mpiexec -n 2 true $'a\\nb' : sh -c 'kill -BUS $$' \"it's\"");
    let again = r"mpiexec -gtool 'gdb -q -batch -ex run -ex bt --args:2' -n 2 true $'a\nb' : sh -c 'kill -BUS $$' 'it'\''s'";
    let line = format!("mpiexec: rank 2 was killed by signal 7 (Bus error); for a backtrace run: {again}\n");
    assert_eq!((status, errors), (135, line));
    fails(
        "mpiexec sh -c 'exit 139'",
        139,
        "a shell's for signal 11 (Segmentation fault); for a backtrace put `gdb",
    );
}
