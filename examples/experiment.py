"""Did deep processing change recollection or familiarity? From a trial log to the answer.

The log is simulated: deep items have more recollection, and the same familiarity.
"""

from pathlib import Path

import numpy as np

import recmem_bayes as rb

folder = Path("output/experiment")
folder.mkdir(parents=True, exist_ok=True)

random, people = np.random.default_rng(0), 24
shallow = random.uniform(0.05, 0.3, people)
truth = {"mu": random.normal(0.9, 0.2, people), "R[shallow]": shallow, "R[deep]": shallow + 0.3}
design = rb.Design.ratings(6, signal={"deep": 60, "shallow": 60}, noise=120)
counts = rb.simulate("dpsdt", design, truth | {"c": [-0.6, 0, 0.5, 1, 1.8]}).to_frame()
log = counts.loc[counts.index.repeat(counts["count"])].drop(columns="count").sample(frac=1, random_state=0)
log.rename(columns={"id": "subject", "condition": "task"}).to_csv(folder / "trials.csv", index=False)

# 1. Read the log. Deep and shallow items share the lures, and so the criteria.
data = rb.read(folder / "trials.csv", condition="task")

# 2. Which parameters differ? Each of the four answers is judged by how well it predicts the people.
comparison = rb.compare(data, "dpsdt", differ=["R", "mu"], se=0.02, fia_se=0.005)
print(comparison)
rb.report(comparison, folder / "comparison.html")

# 3. The same question as a test: does R differ, if mu is the same?
test = rb.likelihood_ratio(data, "dpsdt: same(mu, R)", "dpsdt: same(mu)", samples=200)
print(test.to_frame().tail(1).round(3))

# 4. How large is the effect in the population?
posterior = rb.sample(data, "dpsdt: same(mu)", hierarchical=True)
print(rb.posterior_summary(posterior).to_frame().query("parameter.str.contains('R_')").head(8).round(3))
rb.save_plot(rb.plot_population_roc(posterior), folder / "population.png")
