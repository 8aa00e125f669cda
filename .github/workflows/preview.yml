# Publishes the site that docs.yml built for a pull request. This runs main's code
# only, and the downloaded site is data: nothing in it is run or believed.
name: Preview

on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [Docs]
    types: [completed]

permissions: {}

concurrency:
  group: preview-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}
  queue: max

env:
  CUDA_CORE_DOCS_BASE_URL: ${{ vars.CUDA_CORE_DOCS_BASE_URL }}
  REMOTE: ${{ github.server_url }}/${{ github.repository }}.git

jobs:
  store:
    name: Store the preview
    # A run in which one example failed on the GPU still has a site worth seeing.
    if: >-
      startsWith(github.event.workflow_run.event, 'pull_request')
      && contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read # Download the other run's artifact.
      contents: write # Push the preview's ref.
      pull-requests: read # Find the pull request's number.
    outputs:
      number: ${{ steps.store.outputs.number }}
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          for: publish
      - id: download
        continue-on-error: true # A build that failed has said so already.
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: site
          path: ${{ runner.temp }}/site
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - id: store
        if: steps.download.outcome == 'success'
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          number=$(cuda-core-docs publish number)
          if [ -n "$number" ]; then
            cuda-core-docs publish preview "$number" --site "$RUNNER_TEMP/site" --remote "$REMOTE"
            echo "number=$number" >> "$GITHUB_OUTPUT"
          fi

  deploy:
    name: Deploy
    needs: store
    if: needs.store.outputs.number != ''
    uses: ./.github/workflows/deploy.yml
    permissions: # deploy.yml says what each is for.
      contents: write
      id-token: write
      pages: write

  comment:
    name: Comment
    needs: [store, deploy]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write # Post or update the comment.
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          for: publish
      - env:
          GITHUB_TOKEN: ${{ github.token }}
          NUMBER: ${{ needs.store.outputs.number }}
        run: cuda-core-docs publish comment "$NUMBER" --remote "$REMOTE"
