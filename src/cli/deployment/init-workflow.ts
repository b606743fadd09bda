// The GitHub Actions workflow that `turnkeep init` writes.

const install = `      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - run: npm ci`

const deployJob = (environment: string, needs: string, module: string): string => `  ${environment}:
    needs: ${needs}
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: ${environment}
    permissions:
      contents: read
      id-token: write
    env:
      AZURE_ENV_NAME: ${environment}
    steps:
${install}
      - uses: Azure/setup-azd@v2
      - name: Give azd the environment's variables
        env:
          VARIABLES: \${{ toJSON(vars) }}
        run: jq --raw-output 'to_entries[] | "\\(.key)=\\(.value)"' <<< "$VARIABLES" >> "$GITHUB_ENV"
      - uses: azure/login@v2
        with:
          client-id: \${{ vars.AZURE_CLIENT_ID }}
          tenant-id: \${{ vars.AZURE_TENANT_ID }}
          subscription-id: \${{ vars.AZURE_SUBSCRIPTION_ID }}
      - name: Sign azd in
        run: |
          azd auth login --client-id "$AZURE_CLIENT_ID" --tenant-id "$AZURE_TENANT_ID" --federated-credential-provider github
          azd env new "$AZURE_ENV_NAME" --subscription "$AZURE_SUBSCRIPTION_ID" --location "$AZURE_LOCATION" --no-prompt
      - name: Check that this build can go on with the stored threads
        run: |
          app=$(az functionapp list --query "[?resourceGroup=='rg-$AZURE_ENV_NAME'].name" --output tsv)
          if [ -z "$app" ]; then echo 'Nothing is deployed yet.'; exit 0; fi
          azd env refresh --no-prompt
          azd hooks run postdeploy
          npx --no-install turnkeep check ${module} --settings ".azure/$AZURE_ENV_NAME/deployed.settings.json"
      - name: Deploy
        run: azd up --no-prompt
      - name: Try the deployed app
        run: |
          app=$(azd env get-value DEPLOYED_APP_NAME)
          key=$(az functionapp keys list --resource-group "rg-$AZURE_ENV_NAME" --name "$app" --query functionKeys.default --output tsv)
          echo "::add-mask::$key"
          TURNKEEP_KEY=$key npx --no-install turnkeep doctor --url "$(azd env get-value DEPLOYED_APP_URL)"
`

export const deployWorkflow = (
  module: string,
): string => `# Tests each change, deploys main to staging and tries it there, and then deploys it to production.
# It holds no secret: Azure trusts GitHub's own token. Turnkeep's docs/deploying.md says how to set that up, and which
# variables the GitHub environments "staging" and "production" need.
name: Deploy

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

# A run waits for the one before it, and never cuts a deployment short.
concurrency: deploy-\${{ github.ref }}

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
${install}
      - run: npm run test --if-present
      - run: npm run build

${deployJob('staging', 'test', module)}
${deployJob('production', 'staging', module)}`
