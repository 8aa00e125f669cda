# Removes the previews of closed pull requests. This runs main's code only, and reads
# nothing from the event.
name: Sweep previews

on: # zizmor: ignore[dangerous-triggers]
  pull_request_target:
    branches: [main]
    types: [closed]
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: sweep

jobs:
  sweep:
    name: Remove closed previews
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write # Delete the previews' refs.
      pull-requests: write # Say so in their comments.
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          for: publish
      - env:
          GITHUB_TOKEN: ${{ github.token }}
          REMOTE: ${{ github.server_url }}/${{ github.repository }}.git
        run: cuda-core-docs publish sweep --remote "$REMOTE"

  deploy:
    name: Deploy
    needs: sweep
    uses: ./.github/workflows/deploy.yml
    permissions: # deploy.yml says what each is for.
      contents: write
      id-token: write
      pages: write
