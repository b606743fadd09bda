name: turnkeep
requiredVersions:
  # From this version on, azd warns before it provisions a model for which there is no quota.
  azd: '>= 1.24.0'
services:
  app:
    project: .
    language: ts
    host: function
    # `npm run build` makes this folder. It is complete, so Azure has nothing to install or build.
    dist: deploy
    remoteBuild: false
hooks:
  preprovision:
    posix:
      shell: sh
      run: npm run --silent check-settings
      interactive: true
    windows:
      shell: pwsh
      run: npm run --silent check-settings; exit $LASTEXITCODE
      interactive: true
  predeploy:
    posix:
      shell: sh
      run: npm run --silent check-settings -- --provisioned
      interactive: true
    windows:
      shell: pwsh
      run: npm run --silent check-settings '--' --provisioned; exit $LASTEXITCODE
      interactive: true
  postdeploy:
    posix:
      shell: sh
      run: npm run --silent teams-app
      interactive: true
    windows:
      shell: pwsh
      run: npm run --silent teams-app
      interactive: true
