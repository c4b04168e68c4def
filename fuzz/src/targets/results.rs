//! What programs write: snapshots, saved results and messages.

use std::hint::black_box;
use std::path::Path;

use eaves_job::{Job, Merger};
use eaves_likwid::library::{marker_file, wire::Question};
use eaves_mpi::net::{ToHead, ToRank};
use eaves_report::diff::{Gate, compare};
use eaves_text::decode;
use eaves_topo::{Machine, MemoryRoom, Root};

use super::accepted;

pub const MESSAGES: &[&str] = &[
    "{\"version\":1,\"body\":{\"set\":[{\"limits\":{\"policy\":0,\"min_khz\":1,\"max_khz\":2}}]}}\n",
    "{\"version\":1,\"body\":{\"read\":[{\"powercap\":{\"zone\":0,\"part\":1}}]}}\n",
    r#"{"Done":{"status":1,"error":"x"}}"#,
    r#"{"Map":{"ranks":["N"],"helpers":null}}"#,
    "\x08\0\0\0f\x002\x007\x008\0",
    "2 2 1\n0:a-0\n1:z-0\n0 0 4 3 1.5e-01 2 1e3 nan\n1 0 5 1 2e0 2 7 8\n",
];

pub fn snapshot(input: &[u8]) -> Option<()> {
    let root = accepted(Root::of_snapshot(Path::new("s"), input))?;
    black_box(MemoryRoom::read(&root));
    let machine = accepted(Machine::read(&root))?;
    for expression in ["N", "S:scatter", "E:M0:2:1:2", "C0:cores", "near:nic0"] {
        let cpus = accepted(machine.select(expression)).map_or(Vec::new(), |it| it.cpus);
        assert!(cpus.iter().all(|&cpu| machine.limits.allowed.contains(cpu)));
    }
    Some(())
}

pub fn result(input: &[u8]) -> Option<()> {
    let text = decode(input);
    black_box(accepted(Job::read("f", &text)));
    let document = accepted(eaves_report::Document::parse("f", &text))?;
    let gate = Gate { threshold: Some(0.0), ..Gate::default() };
    assert!(compare(&document, &document, &gate).changes.iter().all(|change| !change.fails));
    Some(())
}

pub fn rank(input: &[u8]) -> Option<()> {
    let mut merger = Merger::new(input.len().is_multiple_of(2));
    accepted(merger.add("f", &decode(input)))?;
    accepted(merger.add("other", include_str!("../../../tests/data/stored/1/ranks/1.json")));
    let written = serde_json::to_string(&merger.finish(|_| None)?).unwrap();
    serde_json::from_str::<Job>(&written).unwrap();
    Some(())
}

/// Of the helper, of an MPI job, and of LIKWID's library with its marker files.
pub fn messages(input: &[u8]) -> Option<()> {
    let understood = [
        eaves_helper::receive::<eaves_helper::Request>(&mut &input[..]).is_ok(),
        serde_json::from_slice::<ToHead>(input).is_ok(),
        serde_json::from_slice::<ToRank>(input).is_ok(),
        Question::receive(&mut &input[..]).is_ok_and(|mut question| question.reals().is_ok()),
        marker_file::parse(&decode(input)).is_ok(),
    ];
    understood.contains(&true).then_some(())
}
