//! Reads and writes LIKWID's marker files, and answers the `perfmon_*` calls about their regions.
//!
//! The first line has the numbers of threads, regions and groups. A line `NUMBER:NAME-GROUP`
//! follows for each region. Then each thread of each region has a line with the region, group, CPU,
//! calls, seconds, the number of events, and their counts.

use std::io::{self, Read};

use anyhow::{Context, ensure};
use eaves_topo::Machine;

use super::counting::CpuCounts;
use super::perfmon::{Perfmon, nth};
use super::wire::{Answer, ErrnoError, Question, unknown_call};
use crate::layout::printable;

/// This is enough for a thousand regions on a few hundred CPUs.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Region {
    pub tag: String,
    pub group: usize,
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub cpu: u32,
    pub calls: u32,
    /// The counts, or `None` until the first call has ended.
    pub counted: Option<CpuCounts>,
}

/// Returns the text of a marker file. Rows are in the order of `cpus`, and those without a call are
/// left out.
pub fn write(regions: &[Region], cpus: &[u32], groups: usize) -> String {
    let regions: Vec<_> =
        regions.iter().filter(|it| it.rows.iter().any(|row| row.counted.is_some())).collect();
    let mut names = format!("{} {} {groups}\n", cpus.len(), regions.len());
    let mut rows = String::new();
    for (number, Region { tag, group, rows: own }) in regions.into_iter().enumerate() {
        names += &format!("{number}:{}-{group}\n", printable(tag));
        for Row { cpu, calls, counted } in
            cpus.iter().filter_map(|&cpu| own.iter().find(|row| row.cpu == cpu))
        {
            let Some(CpuCounts { seconds, counts }) = counted else { continue };
            rows += &format!("{number} {group} {cpu} {calls} {seconds:e} {}", counts.len());
            rows.extend(
                counts.iter().map(|count| count.map_or(" nan".into(), |it| format!(" {it:e}"))),
            );
            rows += "\n";
        }
    }
    names + &rows
}

fn add_row(regions: &mut [Region], line: &str) -> Option<()> {
    let mut words = line.split_whitespace();
    let mut integer = || words.next()?.parse::<u32>().ok();
    let (region, group, cpu, calls) = (integer()?, integer()?, integer()?, integer()?);
    let region = regions.get_mut(region as usize).filter(|it| it.group == group as usize)?;
    let seconds = words.next()?.parse().ok()?;
    let events: usize = words.next()?.parse().ok()?;
    let count =
        |word: &str| word.parse::<f64>().ok().map(|count| count.is_finite().then_some(count));
    let counts = words.map(count).collect::<Option<Vec<_>>>().filter(|it| it.len() == events)?;
    region.rows.push(Row { cpu, calls, counted: Some(CpuCounts { seconds, counts }) });
    Some(())
}

pub fn parse(text: &str) -> anyhow::Result<Vec<Region>> {
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let counts = lines.next().and_then(|(_, line)| {
        line.split_whitespace().map(|word| word.parse().ok()).collect::<Option<Vec<usize>>>()
    });
    let Some(&[_, expected, _]) = counts.as_deref() else {
        anyhow::bail!("it does not begin with the numbers of threads, regions and groups");
    };
    let mut regions = Vec::new();
    for (line_number, line) in lines.by_ref().take(expected) {
        let region = line.trim().split_once(':').and_then(|(number, name)| {
            let (tag, group) =
                name.rsplit_once('-').filter(|_| number.parse() == Ok(regions.len()))?;
            Some(Region { tag: tag.into(), group: group.parse().ok()?, rows: Vec::new() })
        });
        regions.push(
            region.with_context(|| {
                format!("line {line_number} is not {}:NAME-GROUP", regions.len())
            })?,
        );
    }
    ensure!(regions.len() == expected, "it names {} of its {expected} regions", regions.len());
    for (line_number, line) in lines {
        add_row(&mut regions, line).with_context(|| {
            format!("line {line_number} is not a thread's row of a named region")
        })?;
    }
    Ok(regions)
}

fn text_of(path: &str) -> io::Result<String> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_BYTES => Ok(eaves_text::decode_typed(&bytes)),
        _ => Err(io::Error::other(format!("it is longer than {} MiB", MAX_BYTES >> 20))),
    }
}

/// Answers `perfmon_readMarkerFile`, replacing `regions` with those of the file.
pub fn read(regions: &mut Vec<Region>, question: &mut Question) -> anyhow::Result<Answer> {
    let (path, errno) = (question.text()?, question.number()?);
    let text = match errno {
        0 => text_of(&path),
        _ => Err(io::Error::from_raw_os_error(errno)),
    };
    regions.clear();
    let text = text.map_err(|error| {
        ErrnoError::new(
            error.raw_os_error().unwrap_or(libc::EINVAL),
            format!("cannot read {path}: {error}"),
        )
    })?;
    *regions = parse(&text).with_context(|| format!("{path} is not a marker file"))?;
    Ok(Answer::of(regions.len()))
}

/// Answers a call that asks about one region of the file.
pub fn query(
    regions: &[Region],
    perfmon: &mut Perfmon,
    machine: &Machine,
    question: &mut Question,
) -> anyhow::Result<Answer> {
    let function = question.function.clone();
    let Region { tag, group, rows } = nth(regions, question.number()?, "region")?;
    let first = rows.first().and_then(|row| row.counted.as_ref());
    let item = if function.ends_with("RegionThread") { question.number()? } else { 0 };
    let mut row = || nth(rows, question.number()?, "thread");
    let counts_of = |row: &Row| row.counted.clone().context("that thread made no call");
    let events = || {
        let known = perfmon.groups.get(*group).map(|group| &group.set.events);
        let fits = |set: &&crate::sets::EventSet| {
            first.is_none_or(|it| it.counts.len() == set.counters.len())
        };
        known
            .filter(fits)
            .context("metrics need the file's groups: add them, in order, with perfmon_addEventSet")
    };
    Ok(match function.as_str() {
        "perfmon_getTagOfRegion" => Answer::of(tag),
        "perfmon_getGroupOfRegion" => Answer::of(group),
        "perfmon_getThreadsOfRegion" => Answer::of(rows.len()),
        "perfmon_getEventsOfRegion" => Answer::of(first.map_or(0, |counted| counted.counts.len())),
        "perfmon_getMetricsOfRegion" => Answer::of(events()?.metrics.len()),
        "perfmon_getCpulistOfRegion" => Answer::default().list(rows.iter().map(|row| row.cpu)),
        "perfmon_getCountOfRegion" => {
            let row = row()?;
            counts_of(row)?;
            Answer::of(row.calls)
        }
        "perfmon_getTimeOfRegion" => Answer::of_real(Some(counts_of(row()?)?.seconds)),
        "perfmon_getResultOfRegionThread" => {
            Answer::of_real(*nth(&counts_of(row()?)?.counts, item, "event")?)
        }
        "perfmon_getMetricOfRegionThread" => {
            events()?;
            Answer::of_real(perfmon.metric(machine, *group, item, &counts_of(row()?)?)?)
        }
        _ => return Err(unknown_call()),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FILE: &str =
        "2 2 1\n0:a-b:c-0\n1:z-0\n0 0 4 3 1.500000e-01 2 1.000000e+03 -nan \n1 0 5 1 2e0 2 7 8\n";

    #[test]
    fn a_name_keeps_its_dashes_and_an_unknown_count_stays_unknown() {
        let counted = Some(CpuCounts { seconds: 0.15, counts: vec![Some(1000.0), None] });
        let rows = vec![Row { cpu: 4, calls: 3, counted }];
        assert_eq!(parse(FILE).unwrap()[0], Region { tag: "a-b:c".into(), group: 0, rows });
        assert_eq!(parse(&FILE.replace('\n', "\r\n\r\n")).unwrap(), parse(FILE).unwrap());
    }

    #[test]
    fn a_damaged_line_is_named() {
        for (old, new, index) in
            [("1:z", "7:z", "line 3"), ("1 0 5", "2 0 5", "line 5"), (" 7 8", " 7", "line 5")]
        {
            let said = parse(&FILE.replace(old, new)).unwrap_err().to_string();
            assert!(said.starts_with(index), "{said}");
        }
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn what_is_written_reads_back_and_no_cut_panics(
            tag in "[a-z:é -]{0,8}",
            counts in prop::collection::vec(prop::option::of(0.0..1e18), 0..4),
            cut in 0usize..60,
        ) {
            let rows = vec![Row { cpu: 9, calls: 2, counted: Some(CpuCounts { seconds: 0.3, counts }) }];
            let regions = vec![Region { tag, group: 1, rows }];
            let text = write(&regions, &[9], 2);
            prop_assert_eq!(parse(&text).unwrap(), regions);
            let _ = parse(&text.chars().take(cut).collect::<String>());
        }
    }
}
