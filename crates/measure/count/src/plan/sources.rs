//! Chooses each quantity's source.

use eaves_result::Problem;
use eaves_result::stat::Source;

use super::Request;
use super::events::{Counting, Offer, needs_source_exact};
use crate::cause;
use crate::quantity::{FromKernel, FromPmu, Quantity};

/// What each source could do for a quantity.
pub(super) struct Candidate {
    pub quantity: &'static Quantity,
    /// This is `None` if no PMU counts the quantity, or none was asked.
    pub pmu: Option<Offer>,
    pub pmu_is_doubtful: bool,
    /// This is `None` if instrumentation cannot count the quantity, or is not allowed.
    pub engine: Option<Result<(), &'static Problem>>,
}

impl Candidate {
    fn has_pmu(&self) -> bool {
        matches!(self.pmu, Some(Ok(_)))
    }

    fn prefers_engine(&self) -> bool {
        self.engine == Some(Ok(())) && (!self.has_pmu() || self.pmu_is_doubtful)
    }

    /// Whether the quantity justifies slowing the program down with instrumentation.
    pub fn justifies_instrumentation(&self, request: &Request) -> bool {
        let is_needed = request.groups.iter().any(|group| group.needs(self.quantity));
        self.prefers_engine() && (is_needed || request.source == Some(Source::Exact))
    }

    pub fn source(
        &self,
        request: &Request,
        instrumented: bool,
        has_simulator: bool,
    ) -> Result<Source, &'static Problem> {
        let quantity = self.quantity;
        let refusal = self.pmu.as_ref().and_then(|offer| offer.as_ref().err().copied());
        if let Some(how) = quantity.os {
            let is_time =
                matches!(how, FromKernel::Calls | FromKernel::Seconds | FromKernel::CallSeconds);
            let is_known =
                request.watched.is_none() || is_time || quantity.software_event.is_some();
            return refusal
                .or((!is_known).then_some(&cause::NOT_WATCHED))
                .map_or(Ok(Source::Os), Err);
        }
        // If the run is instrumented anyway, the exact count is better than events that deviate
        // from the definition.
        let deviates = matches!(&self.pmu, Some(Ok(Counting::Events(method))) if !method.caveats.is_empty())
            && !quantity.is_simulated();
        let may_read_pmu = request.replay || !instrumented;
        match self.engine {
            Some(Ok(()))
                if instrumented && (self.prefers_engine() || deviates || !may_read_pmu) =>
            {
                Ok(Source::Exact)
            }
            _ if self.has_pmu() && may_read_pmu => Ok(Source::Pmu),
            _ if self.has_pmu() => Err(&cause::NEEDS_REPLAY),
            Some(Ok(())) => Err(needs_source_exact(refusal)),
            Some(Err(unsimulated)) => Err(unsimulated),
            None => Err(refusal.unwrap_or(match request.source {
                Some(Source::Os | Source::Exact)
                    if matches!(quantity.pmu, Some(FromPmu::Event(_))) =>
                {
                    &cause::EVENT_NEEDS_PMU
                }
                Some(Source::Os) => &cause::NOT_FROM_OS,
                _ if quantity.exact.is_empty() => &cause::NEEDS_PMU,
                _ if quantity.is_simulated() && !has_simulator => &cause::NO_SIMULATOR,
                _ if request.watched.is_some() => &cause::NOT_WATCHED,
                _ => &cause::NEEDS_EXACT,
            })),
        }
    }
}
