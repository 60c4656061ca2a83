//! Standard input, output and error.

use std::io::{Read, Write};

use crate::harness::{Running, fails, prints, run};

#[test]
fn input_reaches_rank_0_alone_and_comes_back_byte_for_byte() {
    prints("head -c 20000000 /dev/urandom >in; cat in | mpiexec -n 3 cat | cmp - in", "");
}

#[test]
fn input_that_no_rank_reads_is_left_for_the_next_command() {
    prints("echo kept | { mpiexec -n 2 true; cat; }", "kept\n");
}

#[test]
fn closed_streams_do_no_harm() {
    prints("mpiexec -n 2 sh -c 'cat; echo lost; echo lost >&2' <&- >&- 2>&-", "");
}

#[test]
fn other_descriptors_are_inherited() {
    prints("mpiexec cat <(echo passed)", "passed\n");
}

#[test]
fn output_and_errors_stay_apart_and_can_be_tagged() {
    let outcome = run("mpiexec --tag-output true : sh -c 'echo out; echo; echo error >&2; printf end'");
    assert_eq!(outcome, (0, "[1] out\n[1] \n[1] end".into(), "[1] error\n".into()));
}

#[test]
fn output_and_errors_in_one_file_keep_their_order() {
    prints(
        "mpiexec sh -c 'for i in $(seq 200); do echo $i >&$((i % 2 + 1)); done' 2>&1 | cmp - <(seq 200)",
        "",
    );
}

#[test]
fn a_flood_of_lines_arrives_unmixed() {
    let flood = "mpiexec -n 4 sh -c 'yes $(printf %099d 0 | tr 0 $PMI_RANK) | head -n 50000'";
    let expected = String::from_iter((0..4).map(|rank| format!("50000 {rank}\n")));
    prints(&format!("{flood} | sort | uniq -c | sed -E 's/^ *//; s/(.)\\1{{98}}$/\\1/'"), &expected);
}

#[test]
fn lines_longer_than_any_buffer_arrive_unmixed() {
    let long = "mpiexec -n 3 sh -c 'printf %01000000d\\\\n 0 | tr 0 $PMI_RANK'";
    prints(&format!("{long} >out; wc -c <out; tr -s 012 <out | sort"), "3000003\n0\n1\n2\n");
}

#[test]
fn a_prompt_shows_before_its_answer_is_typed() {
    let mut job = Running::start("[ $PMI_RANK = 1 ] || { printf '(gdb) '; read line; echo \"got $line\"; }");
    let mut prompt = [0; 6];
    job.output.read_exact(&mut prompt).unwrap();
    assert_eq!(&prompt, b"(gdb) ");
    job.child.stdin.take().unwrap().write_all(b"run\n").unwrap();
    assert_eq!(job.finish(), (0, "got run\n".into(), String::new()));
}

#[test]
fn last_words_come_before_the_line_that_names_the_death() {
    let (status, output, _) = run("mpiexec sh -c 'seq 100000; printf dying; kill -KILL $$' 2>&1");
    assert_eq!(status, 137);
    assert!(output.ends_with("\n100000\ndying\nmpiexec: rank 0 was killed by signal 9 (Killed)\n"));
}

#[test]
fn a_reader_that_leaves_ends_the_job_quietly() {
    assert_eq!(run("mpiexec -n 2 yes | head -n 1"), (141, "y\n".into(), String::new()));
}

#[test]
fn output_that_cannot_be_written_fails_the_job() {
    fails("mpiexec -n 2 echo lost >/dev/full", 1, "No space left");
}
