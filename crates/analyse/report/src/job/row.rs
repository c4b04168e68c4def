//! Adds up one row over the ranks of a job.

use eaves_overlap::ACTIVE_SECONDS;
use eaves_result::{Figure, Origin, Problem};
use indexmap::{IndexMap, IndexSet};

use crate::document::{Ceiling, FigureNote, Row, Verdict};
use crate::figures::Figures;
use crate::finding::Finding;
use crate::kinds::{ActivityKind, Scope, VerdictKind};

/// The figures that `Figures::put_ratios` or this file computes again from the sums.
const DERIVED: [&str; 5] = ["flop_rate", "mem_bandwidth", "time_share", "own_share", "cores"];
/// Ranks without a figure may have this share of a row's time. They are taken to be like the others.
const MAX_LACKING_SHARE: f64 = 0.2;
/// The busiest rank of a row that is out of balance has this many times the mean work and time.
const MIN_IMBALANCE: f64 = 1.25;
const MIN_IMBALANCE_SAMPLES: f64 = 50.0;

static LACKING: Problem = Problem::fixed("some ranks lack the figure", "see their own reports");

/// How a figure of the job follows from those of its ranks.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Sum,
    Longest,
    /// The mean, weighted by the ranks' time.
    Mean,
}

fn rule(figure: &str) -> Rule {
    match figure {
        "seconds" | "predicted_seconds" | ACTIVE_SECONDS => Rule::Longest,
        "speedup_left" | "vectorisation" | "trip_count" => Rule::Mean,
        _ if figure.ends_with("_intensity") => Rule::Mean,
        _ => Rule::Sum,
    }
}

#[derive(Default)]
struct Partial {
    figure: Option<Figure>,
    /// The time of the ranks that have the figure, and of those that lack it.
    seconds: f64,
    lacking_seconds: f64,
    /// The reason that one of the latter gives.
    reason: Option<String>,
}

#[derive(Default)]
pub struct RowSum {
    /// The row of the rank with most time in it, which gives the place and the verdicts.
    busiest: Row,
    busiest_rank: u32,
    figures: IndexMap<String, Partial>,
    /// Each ceiling, with the sum of the percentages reached times the ranks' time, and that time.
    ceilings: IndexMap<String, (Ceiling, f64)>,
    /// The elapsed time of all threads.
    thread_seconds: f64,
    parts: IndexSet<usize>,
    rank_seconds: IndexMap<u32, f64>,
    /// The sum of the ranks' `own_share`, in seconds.
    own_seconds: Option<f64>,
}

/// The time by which a rank's row is weighted.
fn weight(row: &Row) -> f64 {
    // An array has no time, and each rank's counts alike.
    let timeless = if let Some(Scope::Data(_)) = row.scope.known() { 1.0 } else { 0.0 };
    row.value("thread_seconds")
        .or(row.value("cpu_seconds"))
        .or(row.value("seconds"))
        .unwrap_or(timeless)
}

impl RowSum {
    pub fn add(&mut self, rank: u32, row: Row) {
        let seconds = weight(&row);
        self.parts.extend(&row.parts);
        if row.scope == Scope::Activity(ActivityKind::Mpi) {
            *self.rank_seconds.entry(rank).or_default() += seconds;
        }
        if let Some((own, all)) = row.value("own_share").zip(row.value("time_share")) {
            *self.own_seconds.get_or_insert(0.0) += seconds * own / all;
        }
        self.thread_seconds +=
            row.value("cores").unwrap_or(1.0) * row.value("seconds").unwrap_or(0.0);
        for name in row.total.values.keys().filter(|name| !DERIVED.contains(&name.as_str())) {
            let partial = self.figures.entry(name.clone()).or_default();
            let Some(value) = row.value(name) else {
                partial.lacking_seconds += seconds;
                partial.reason = row.reason_for(name).map(String::from).or(partial.reason.take());
                continue;
            };
            let own =
                Figure::new(value, row.origin(name)).with_error(row.error(name).unwrap_or(0.0));
            let share = if seconds > 0.0 { seconds / (partial.seconds + seconds) } else { 0.0 };
            partial.seconds += seconds;
            partial.figure = Some(partial.figure.map_or(own, |sum| match rule(name) {
                Rule::Sum => sum.plus(own),
                Rule::Longest => sum.combine(own, f64::max),
                Rule::Mean => sum.combine(own, |mean, own| mean * (1.0 - share) + own * share),
            }));
        }
        for ceiling in &row.ceilings {
            let new = || (Ceiling { reached: 0.0, ..ceiling.clone() }, 0.0);
            let (sum, all_seconds) = self.ceilings.entry(ceiling.name.clone()).or_insert_with(new);
            (sum.reached, *all_seconds) =
                (sum.reached + ceiling.reached * seconds, *all_seconds + seconds);
        }
        if self.busiest.name.is_empty() || seconds > weight(&self.busiest) {
            (self.busiest, self.busiest_rank) = (row, rank);
        }
    }

    /// The time that its share is computed from.
    fn shared_time(&self) -> Option<Figure> {
        let partial = self.figures.get("thread_seconds").or(self.figures.get("cpu_seconds"))?;
        Some(partial.total(Rule::Sum))
    }

    pub fn seconds(&self) -> f64 {
        self.shared_time().and_then(Figure::value).unwrap_or(0.0)
    }

    /// `all_seconds` is the time that time shares refer to.
    pub fn finish(
        self,
        ranks: usize,
        all_seconds: f64,
        notes: &mut IndexMap<String, FigureNote>,
    ) -> Row {
        let mut figures = Figures::default();
        self.figures
            .iter()
            .for_each(|(name, partial)| figures.put(name, partial.total(rule(name))));
        if let Some(Scope::Data(_)) = self.busiest.scope.known() {
            let mut row = self.busiest;
            figures.finish(&mut row, notes);
            return row;
        }
        let seconds = figures
            .get(ACTIVE_SECONDS)
            .or(figures.get("seconds"))
            .unwrap_or(Figure::Unavailable(&LACKING));
        let measured = |value| Figure::new(value, Origin::Measured);
        figures.put(
            "cores",
            measured(self.thread_seconds).divide(figures.get("seconds").unwrap_or(seconds)),
        );
        for (name, time) in
            [("time_share", self.shared_time()), ("own_share", self.own_seconds.map(measured))]
        {
            time.into_iter()
                .for_each(|time| figures.put(name, time.divide(measured(all_seconds / 100.0))));
        }
        // The ranks' rates tell whether their times were fit for one, and how precise those were.
        let intensities: Vec<_> = self
            .figures
            .keys()
            .filter(|name| name.ends_with("_intensity"))
            .map(|name| (name, figures.get(name)))
            .collect();
        let has_rate =
            ["flop_rate", "mem_bandwidth"].iter().any(|rate| self.busiest.value(rate).is_some());
        let unfit = || Figure::Unavailable(problem(self.busiest.reason_for("flop_rate")));
        figures.put_ratios(if has_rate { seconds.with_error(self.time_error()) } else { unfit() });
        for (name, mean) in intensities
            .into_iter()
            .filter(|(name, _)| figures.value(name).is_none())
            .collect::<Vec<_>>()
        {
            mean.inspect(|&mean| figures.put(name, mean));
        }
        let imbalance = self.imbalance(ranks, &figures);
        let mean = |(ceiling, seconds): (Ceiling, f64)| Ceiling {
            reached: ceiling.reached / seconds,
            ..ceiling
        };
        let mut row = self.busiest;
        let is_common = |(ceiling, seconds): &(Ceiling, f64)| {
            *seconds > 0.0 && row.ceilings.iter().any(|it| it.name == ceiling.name)
        };
        row.ceilings = self.ceilings.into_values().filter(is_common).map(mean).collect();
        row.ceilings.sort_by(|a, b| b.reached.total_cmp(&a.reached));
        row.verdicts.extend(imbalance);
        (row.parts, row.rank_seconds) = (Vec::from_iter(self.parts), self.rank_seconds);
        figures.finish(&mut row, notes);
        row
    }

    /// The error of the busiest rank's time, which is what its rate has beyond that of its FLOPs.
    fn time_error(&self) -> f64 {
        let square = |figure| self.busiest.error(figure).unwrap_or(0.0).powi(2);
        (square("flop_rate") - square("flops")).max(0.0).sqrt()
    }

    fn imbalance(&self, ranks: usize, figures: &Figures) -> Option<Verdict> {
        let over_mean =
            |figure| Some(self.busiest.value(figure)? * ranks as f64 / figures.value(figure)?);
        let (work, seconds) = (over_mean("instructions")?, over_mean("cpu_seconds")?);
        let noise = self.busiest.error("instructions").unwrap_or(0.0);
        let is_clear = work * (1.0 - noise) >= MIN_IMBALANCE
            && seconds >= MIN_IMBALANCE
            && self.busiest.value("samples")? >= MIN_IMBALANCE_SAMPLES;
        is_clear.then(|| {
            let text = format!("Rank {} does {work:.2} times the mean work of the {ranks} ranks. Change the domain decomposition.", self.busiest_rank);
            Finding::new(VerdictKind::Imbalance, "load imbalance", text).into_verdict(0.0)
        })
    }
}

impl Partial {
    fn total(&self, rule: Rule) -> Figure {
        let lacking =
            if self.lacking_seconds > 0.0 { self.lacking_seconds / self.seconds } else { 0.0 };
        match self.figure.filter(|_| lacking <= MAX_LACKING_SHARE) {
            Some(figure) if rule == Rule::Sum && lacking > 0.0 => figure.combine(
                Figure::new(1.0 + lacking, Origin::Estimated).with_error(lacking),
                |a, b| a * b,
            ),
            Some(figure) => figure,
            None if self.reason.is_none() && self.figure.is_none() => {
                Figure::Unavailable(&eaves_result::figure::ZERO_DIVISOR)
            }
            None => Figure::Unavailable(problem(self.reason.as_deref())),
        }
    }
}

/// Turns the text of a row's note back into its cause and remedy.
fn problem(reason: Option<&str>) -> &'static Problem {
    let Some(reason) = reason else { return &LACKING };
    let (cause, remedy) = reason
        .split_once(&format!("; {}", Problem::REMEDY_LABEL))
        .unwrap_or((reason, crate::figures::NO_REMEDY));
    Problem::new(cause.to_owned(), remedy.to_owned()).intern()
}
