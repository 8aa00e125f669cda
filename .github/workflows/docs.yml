# Records what is stale, builds the site, and publishes dev and releases. A pull
# request's site leaves as an artifact, and preview.yml publishes that.
name: Docs

on:
  push:
    branches: [main]
  pull_request:
  pull_request_review:
    types: [submitted]
  workflow_dispatch:
    inputs:
      publish:
        description: What to publish. A release takes the pinned cuda.core's version.
        type: choice
        options: [dev, release, replace-release]

permissions: {}

concurrency:
  # A review has a group of its own, so that one that asks for nothing cancels nothing.
  group: docs-${{ github.ref }}-${{ github.event.review.id || inputs.publish || 'dev' }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CUDA_CORE_DOCS_BASE_URL: ${{ vars.CUDA_CORE_DOCS_BASE_URL }}
  REMOTE: ${{ github.server_url }}/${{ github.repository }}.git

jobs:
  plan:
    name: Decide what needs the GPU
    # GitHub gives a fork's run no variables, so there the review stands in for GPU_SHARDS.
    if: >-
      github.event_name != 'pull_request_review' && vars.GPU_SHARDS != ''
      || startsWith(github.event.review.body, '/record')
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          for: build
      - id: plan
        env:
          SHARDS: ${{ vars.GPU_SHARDS || 1 }}
        run: |
          if cuda-core-docs publish gate && ! cuda-core-docs check; then
            echo "shards=[$(seq -s , "$SHARDS")]" >> "$GITHUB_OUTPUT"
          fi

  record:
    name: Record shard ${{ matrix.shard }}
    needs: plan
    if: needs.plan.outputs.shards != ''
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          for: examples
      - env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: cuda-core-docs record --shard "$SHARD"
      - name: Keep what did run, as a patch
        if: ${{ !cancelled() }}
        run: |
          git add docs/records
          git diff --cached --binary --no-renames > records.patch
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: shard-${{ matrix.shard }}
          path: records.patch
          overwrite: true
          retention-days: 1

  build:
    name: Build the site
    needs: [plan, record]
    if: >-
      !cancelled()
      && (github.event_name != 'pull_request_review' || needs.record.result != 'skipped')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          for: build
      - if: needs.record.result != 'skipped'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - name: Take in the new records
        if: needs.record.result != 'skipped'
        run: |
          shopt -s globstar nullglob
          for patch in "$RUNNER_TEMP"/shards/**/records.patch; do
            # Every shard deletes the records of examples that are gone.
            mapfile -t gone < <(git ls-files --deleted)
            git apply --allow-empty "${gone[@]/#/--exclude=}" "$patch"
          done
          git add docs/records
          git diff --cached --binary --no-renames > records.patch
      - name: Offer the new records to the author
        if: needs.record.result != 'skipped'
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: records
          path: records.patch
          overwrite: true
      - env:
          STRICT: ${{ !github.event.pull_request && '--strict' || '' }}
        run: |
          CUDA_CORE_DOCS_BASE_URL=$(cuda-core-docs publish address --remote "$REMOTE")
          cuda-core-docs build -o "$RUNNER_TEMP/site" $STRICT
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: site
          path: ${{ runner.temp }}/site
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  store:
    name: Store dev or the release
    needs: build
    if: >-
      !cancelled() && needs.build.result == 'success'
      && !github.event.pull_request && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write # Push the site's ref.
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          for: publish
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: site
          path: ${{ runner.temp }}/site
      - env:
          GITHUB_TOKEN: ${{ github.token }}
          WHAT: ${{ inputs.publish }}
        run: |
          pin=$(python -c 'from cuda_core_docs.project import find_project; print(find_project().pin)')
          case "$WHAT" in
            release) channel=(version "$pin") ;;
            replace-release) channel=(version "$pin" --replace) ;;
            *) channel=(dev) ;;
          esac
          cuda-core-docs publish "${channel[@]}" --site "$RUNNER_TEMP/site" --remote "$REMOTE"

  deploy:
    name: Deploy
    needs: store
    if: ${{ !cancelled() && needs.store.result == 'success' }}
    uses: ./.github/workflows/deploy.yml
    permissions: # deploy.yml says what each is for.
      contents: write
      id-token: write
      pages: write
