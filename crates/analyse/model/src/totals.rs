//! Adds up the predictions of each function's nests.

use eaves_result::Problem;
use indexmap::IndexMap;

use crate::report::{FunctionTotal, Prediction, SkippedLoop};

pub fn of(loops: &[Prediction], skipped: &[SkippedLoop]) -> Vec<FunctionTotal> {
    let mut functions = IndexMap::<_, Vec<&Prediction>>::new();
    for it in loops.iter().filter(|it| !it.function.is_empty()) {
        functions.entry((&it.file, &it.function)).or_default().push(it);
    }
    let total = |((file, function), nests): ((&String, &String), Vec<&Prediction>)| {
        let refused = skipped.iter().find(|it| it.file == *file && it.function == *function);
        let seconds = match refused {
            Some(SkippedLoop { loop_line, problem, .. }) => Err(Problem::new(
                format!("the loop at line {loop_line} is not modelled"),
                problem.remedy.clone(),
            )),
            None => nests.iter().map(|it| seconds_in_call(it)).sum(),
        };
        FunctionTotal {
            file: file.clone(),
            function: function.clone(),
            nests: nests.len(),
            unavailable: seconds.as_ref().err().map(Problem::on_one_line),
            seconds: seconds.ok(),
        }
    };
    functions.into_iter().map(total).collect()
}

fn seconds_in_call(nest: &Prediction) -> Result<f64, Problem> {
    let line = nest.line;
    let speed = nest.prediction.ok_or_else(|| {
        Problem::new(format!("the nest at line {line} has no predicted time"), "see that nest")
    })?;
    let repetitions = nest.repetitions.ok_or_else(|| {
        Problem::new(
            format!("it is not known how often the nest at line {line} is repeated"),
            "give the trip count of the loop around it with -D, if that is a size",
        )
    })?;
    Ok(repetitions * speed.seconds)
}
