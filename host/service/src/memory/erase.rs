//! The second half of forgetting: the runs that held what was forgotten.

use anyhow::Result;
use remit_definition::spec::Tier;
use remit_journal::host_did;
use remit_store::Project;

use crate::instance::Instance;

impl Instance {
    /// Ends and erases the runs that held a forgotten record, and gives them. Where this is cut
    /// short, the next forgetting or pruning takes it up.
    pub async fn finish_forgetting(&self, project: &Project) -> Result<Vec<String>> {
        let by = host_did();
        while let Some(erasure) = project.erasure().await? {
            // What those runs kept for their session, or have yet to get committed, may repeat it.
            let (mut derived, mut had_unended) = (Vec::new(), false);
            for run in &erasure.runs {
                had_unended |= self.stop(project, run, &by).await?;
                let written = project.memories_of(run).await?.into_iter();
                derived
                    .extend(written.filter(|memory| memory.state.is_undecided() || memory.tier == Some(Tier::Working)));
            }
            let mut transaction = project.begin().await?;
            let is_whole = transaction.wipe(derived, &by).await?.is_empty() && !had_unended;
            transaction.commit().await?;
            if is_whole {
                return project.complete(&erasure).await.map(|()| erasure.runs.into_iter().collect());
            }
        }
        Ok(Vec::new())
    }
}
