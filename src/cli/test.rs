//! `dimstream test`

use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;

use super::flags::ConfigFile;
use super::{Ended, print, screen};
use crate::config::spec::TestFile;
use crate::config::{ConfigError, from_yaml, require};
use crate::trial::run_case;

#[derive(Debug, Args)]
pub struct Test {
    #[command(flatten)]
    config: ConfigFile,
    /// The dimension of the cases that name none; the cases of other dimensions are left out
    #[arg(long, value_name = "NAME")]
    dimension: Option<String>,
    /// YAML files with a list of `tests`, to run in place of the config's own
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Test {
    pub fn run(self) -> anyhow::Result<Ended> {
        let plan = self.config.load()?;
        let mut cases = Vec::new();
        if self.files.is_empty() {
            cases.extend(plan.tests.iter().cloned().zip(1..).map(|numbered| (&self.config.config, numbered)));
        }
        for path in &self.files {
            let name = path.display().to_string();
            let yaml =
                std::fs::read_to_string(path).map_err(|error| ConfigError(format!("cannot read {name}: {error}")))?;
            cases.extend(
                from_yaml::<TestFile>(&name, &yaml)?.tests.into_iter().zip(1..).map(|numbered| (path, numbered)),
            );
        }
        if let Some(chosen) = &self.dimension {
            plan.dimension(Some(chosen))?;
            cases.retain_mut(|(_, (case, _))| case.dimension.get_or_insert_with(|| chosen.clone()) == chosen);
        }
        require!(!cases.is_empty(), "there are no cases; add `tests: [{{given: [...], expect: [...]}}]` to the config");
        let mut failed = 0;
        for (path, (case, number)) in &cases {
            let name = case.name.clone().unwrap_or_else(|| format!("case {number}"));
            let diff =
                run_case(&plan, case).map_err(|error| ConfigError(format!("{}: {name}: {error}", path.display())))?;
            failed += usize::from(!diff.is_empty());
            let verdict =
                if diff.is_empty() { format!("ok    {name}") } else { format!("FAIL  {name} ({})", path.display()) };
            for line in [verdict].into_iter().chain(diff.iter().map(|line| format!("      {line}"))) {
                print(&(screen::inert(&line) + "\n"))?;
            }
        }
        ensure!(
            failed == 0,
            "{failed} of {} cases failed; `-` is expected but missing, `+` is not expected",
            cases.len()
        );
        eprintln!("{0} of {0} cases passed", cases.len());
        Ok(Ended::Done)
    }
}
