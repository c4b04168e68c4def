//! Stands in for the measurement of the pipeline on an architecture that has no windows to use it.

use eaves_machine::Pipeline;

use super::survey::Survey;
use crate::BenchError;

impl Survey<'_> {
    pub(super) fn pipeline(&self) -> Result<Option<Pipeline>, BenchError> {
        Ok(None)
    }
}
