//! Gives a row of code its ceilings, its predicted time and its verdicts.

use eaves_profile::{Code, Counts, Measure, Module, Role};
use eaves_result::{Figure, Origin, Problem};

use crate::causes::Causes;
use crate::ceilings::{Accesses, Ceilings, NO_MACHINE, Work};
use crate::code_rows::{Caches, CodeRows, Subject};
use crate::data::enumerated;
use crate::document::Row;
use crate::figures::Figures;
use crate::finding::Finding;
use crate::kinds::VerdictKind;
use crate::place;
use crate::prediction::Prediction;
use crate::verdicts::{CodeEvidence, Evidence};

/// A row needs this many samples and this share of the time to get a prediction and a verdict.
const MIN_SAMPLES: u64 = 50;
const MIN_SHARE: f64 = 0.01;

impl CodeRows<'_> {
    /// `figures` must hold the row's times and counts.
    pub fn diagnose(&self, subject: Subject<'_>, figures: &mut Figures, row: &mut Row) {
        let (Some(ceilings), Ok(caches)) = (self.ceilings, self.caches) else {
            let problem = self.caches.err().unwrap_or(&NO_MACHINE);
            return figures.put("speedup_left", Figure::Unavailable(problem));
        };
        let Subject { counts, time, code, .. } = subject;
        let work = self.work(subject, caches, figures.value("cores").unwrap_or(1.0).max(1.0));
        row.ceilings = ceilings.apply(&work, figures);
        let seconds = time.sum.cpu_seconds;
        if time.sum.samples < MIN_SAMPLES || seconds < MIN_SHARE * self.all_seconds() {
            return;
        }
        let prediction = self.predict(subject, &work, ceilings);
        prediction
            .iter()
            .for_each(|it| add_prediction(it, time.seconds(), work.cores, figures, row));
        let causes = prediction.iter().flatten().next().map(|prediction| Causes {
            prediction,
            seconds,
            cycles_per_instruction: seconds * ceilings.roofline.file().clock_hertz
                / counts.instructions,
            error: counts.error(Measure::Instructions).unwrap_or(0.0),
            is_vague: row.ecm.is_empty(),
        });
        let mut findings: Vec<Finding> = match code
            .and_then(|(code, _)| code.function)
            .map(|it| place::module_of(self.profile, it))
        {
            // The other advice is about compilers and their flags, which users do not choose for such code.
            Some(module) if module.path == Module::GENERATED => {
                causes.iter().flat_map(Causes::findings).collect()
            }
            Some(module) if matches!(module.role(), Role::Python | Role::Managed) => Vec::new(),
            _ => {
                let code =
                    code.map(|it| self.evidence(it, subject, causes.as_ref(), caches, ceilings));
                Evidence {
                    ceilings: &row.ceilings,
                    mix: work.mix,
                    widest: ceilings.roofline.widest(),
                    code,
                }
                .verdicts()
            }
        };
        findings.iter_mut().for_each(|it| self.name_arrays(it, subject, caches));
        let share = time.seconds() / self.run_seconds();
        row.verdicts = findings.into_iter().map(|it| it.into_verdict(share)).collect();
    }

    /// Ends a verdict about misses or traffic with the arrays that have most of those.
    fn name_arrays(&self, finding: &mut Finding, subject: Subject<'_>, caches: Caches) {
        let (last, long) = (caches.levels - 1, caches.line_bytes as u64 / 2..);
        let (what, amount): (_, &dyn Fn(&Counts) -> f64) = match finding.kind {
            VerdictKind::Conflict => {
                ("The misses are", &|it| it.caches.iter().map(|it| it.conflict_misses).sum())
            }
            VerdictKind::Strided => ("The stride is", &|it| {
                it.strided_misses.range(long.clone()).map(|(_, it)| it).sum()
            }),
            VerdictKind::WriteAllocate => {
                ("The stores are", &|it| it.caches[last].write_allocated_lines)
            }
            VerdictKind::Tlb | VerdictKind::Latency => {
                ("The misses are", &|it| it.caches[1..].iter().map(|it| it.loaded_lines).sum())
            }
            VerdictKind::MemoryBound | VerdictKind::MemoryLimited => {
                ("Most traffic is", &|it| it.amount(Measure::Lines(last)))
            }
            _ => return,
        };
        let share = |&(code, own): &(usize, f64)| {
            (code, own / self.profile.code[code].counts.instructions.max(1.0))
        };
        let names = self.arrays.behind(&Vec::from_iter(subject.parts.iter().map(share)), amount);
        enumerated(&names).inspect(|names| finding.add_sentence(&format!("{what} in {names}.")));
    }

    fn work<'a>(
        &self,
        Subject { counts, time, .. }: Subject<'a>,
        caches: Caches,
        cores: f64,
    ) -> Work<'a> {
        let traffic = caches.next_levels().zip(counts.caches);
        Work {
            mix: &counts.mix,
            accesses: Some(Accesses {
                loads: counts.loads,
                stores: counts.stores,
                vector_loads: counts.vector_loads,
                vector_stores: counts.vector_stores,
            }),
            chained_instructions: counts.chained_instructions,
            read_bytes: traffic
                .map(|(level, it)| (level, it.loaded_lines * caches.line_bytes))
                .collect(),
            cores,
            seconds: self.rate_seconds(counts, time),
        }
    }

    fn run_seconds(&self) -> f64 {
        let elapsed =
            self.profile.regions.first().and_then(|it| it.figures.get("seconds")?.value());
        elapsed.unwrap_or(0.0).max(self.profile.sampling.as_ref().map_or(0.0, |it| it.busy_seconds))
    }

    /// Returns `None` for a row, or a kind of report, that never has a prediction.
    fn predict(
        &self,
        subject: Subject<'_>,
        work: &Work<'_>,
        ceilings: &Ceilings<'_>,
    ) -> Option<Result<Prediction<'_>, &'static Problem>> {
        Some(
            match (
                self.predictor.as_ref().filter(|_| !subject.parts.is_empty())?,
                work.seconds.cause(),
            ) {
                (&Err(problem), _) | (_, Some(problem)) => Err(problem),
                (Ok(predictor), None) => {
                    predictor.predict(subject.parts, subject.counts, work.cores, ceilings)
                }
            },
        )
    }

    fn evidence<'a>(
        &self,
        (hottest, is_loop): (&'a Code, bool),
        Subject { counts, time, .. }: Subject<'a>,
        causes: Option<&'a Causes<'a>>,
        Caches { levels, line_bytes }: Caches,
        ceilings: &Ceilings,
    ) -> CodeEvidence<'a> {
        let vectorisation = hottest
            .function
            .and_then(|index| self.totals.functions[index].counts.mix.vectorisation());
        let (last_cache, cycles) = (
            counts.caches[levels - 1],
            time.sum.cpu_seconds * ceilings.roofline.file().clock_hertz,
        );
        CodeEvidence {
            counts,
            time,
            line_bytes,
            last_cache,
            written_lines: last_cache.evicted_lines + counts.non_temporal_bytes / line_bytes,
            instructions_per_cycle: counts.instructions / cycles,
            is_in_vectorised_function: vectorisation > Some(50.0),
            hottest,
            is_loop,
            is_in_libm: hottest
                .function
                .is_some_and(|it| place::module_of(self.profile, it).is_libm()),
            causes,
        }
    }
}

/// A prediction is as uncertain as the number of instructions, so it is given only together with that.
fn add_prediction(
    prediction: &Result<Prediction<'_>, &'static Problem>,
    seconds: f64,
    cores: f64,
    figures: &mut Figures,
    row: &mut Row,
) {
    match (figures.get("instructions").and_then(Figure::cause), prediction) {
        (Some(problem), _) | (_, &Err(problem)) => {
            figures.put("predicted_seconds", Figure::Unavailable(problem))
        }
        (None, Ok(prediction)) => {
            let predicted = prediction.seconds() / cores;
            figures.put("predicted_seconds", Figure::new(predicted, Origin::Simulated));
            row.ecm = prediction.parts().into_iter().map(|(name, it)| (name, it / cores)).collect();
            row.ecm.insert("unexplained".into(), seconds - predicted);
        }
    }
}
