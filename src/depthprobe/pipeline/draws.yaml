  draws:
    matrix: {model: "${profiles.PROFILE.models}", dataset: "${profiles.PROFILE.datasets}"}
    wdir: ../..
    cmd: python -m depthprobe.pipeline draws@${key} PROFILE
    params: [{results/PROFILE/plan.json: ["stages.draws@${key}"]}]
    outs:
      - results/PROFILE/records/pathways/${item.model}/${item.dataset}/draws.csv: *in_git
      - results/PROFILE/records/pathways/${item.model}/${item.dataset}/close_calls/draws.jsonl: *in_git
