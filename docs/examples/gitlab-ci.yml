# One job for each stack, on a shell runner tagged with it, and a last job that merges them.
# Set the CI variable TORCHMATRIX to where pip gets the harness: a git URL, or a path.
stages: [test, report]

default:
  before_script:
    - python3 -m venv .venv && . .venv/bin/activate && pip install "$TORCHMATRIX"

test:
  stage: test
  parallel:
    matrix:
      - STACK: [cuda, rocm, xpu]
  tags: [$STACK]
  script:
    - torchmatrix run "$STACK" --out "jobs/$STACK"
  artifacts:
    when: always
    paths: [jobs/*/columns]

report:
  stage: report
  when: always
  image: python:3.12  # the slim one has no git, which pip needs for a git URL
  script:
    - torchmatrix report jobs --expect cuda,rocm,xpu --out report
  artifacts:
    when: always
    paths: [report]
    reports:
      junit: report/junit.xml
