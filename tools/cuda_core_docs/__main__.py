from cuda_core_docs.cli import main

raise SystemExit(main())
