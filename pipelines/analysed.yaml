# The profiles that have been run, for the root's dvc.yaml. Their `plan` adds them.
analysed:
  "known": {after: pipelines/known/dvc.lock, digests: results/_digests/long/known.json}
  "quick": {after: results/quick/records, digests: results/_digests/quick.json}
  "scale": {after: pipelines/scale/dvc.lock, digests: results/_digests/long/scale.json}
  "study": {after: pipelines/study/dvc.lock, digests: results/_digests/long/study.json}
