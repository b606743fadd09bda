import { AzureMonitorMetricExporter, AzureMonitorTraceExporter } from '@azure/monitor-opentelemetry-exporter'
import { context, metrics, propagation, ROOT_CONTEXT } from '@opentelemetry/api'
import { resourceFromAttributes } from '@opentelemetry/resources'
import { MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics'
import { AlwaysOnSampler, BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node'
import { createCredential } from '../clients/credential'
import type { Settings } from '../settings'

export interface TelemetrySdk {
  under<T>(traceparent: string | undefined, run: () => T): T
  flush(): Promise<void>
}

// An idle instance is taken away after about half a minute, and not always with notice.
const spanDelayMs = 1000
const metricIntervalMs = 10_000

/** Logs are not exported here: the Functions host already sends every line that the app writes. */
export function startSdk(connectionString: string, settings: Settings): TelemetrySdk {
  // The exporter's reports on itself call the metadata address and a Microsoft host. It has no option for them.
  process.env.APPLICATION_INSIGHTS_NO_STATSBEAT = 'true'
  const options = { connectionString, credential: createCredential(settings), disableOfflineStorage: true }
  const resource = resourceFromAttributes({
    'service.name': process.env.OTEL_SERVICE_NAME || process.env.WEBSITE_SITE_NAME || 'turnkeep',
  })

  const spans = new BatchSpanProcessor(new AzureMonitorTraceExporter(options), { scheduledDelayMillis: spanDelayMs })
  const reader = new PeriodicExportingMetricReader({
    exporter: new AzureMonitorMetricExporter(options),
    exportIntervalMillis: metricIntervalMs,
  })
  // The default sampler obeys the caller's traceparent, which would let a caller hide a turn.
  const sampler = process.env.OTEL_TRACES_SAMPLER ? undefined : new AlwaysOnSampler()
  new NodeTracerProvider({ resource, spanProcessors: [spans], ...(sampler && { sampler }) }).register()
  metrics.setGlobalMeterProvider(new MeterProvider({ resource, readers: [reader] }))

  return {
    under: (traceparent, run) => context.with(propagation.extract(ROOT_CONTEXT, { traceparent }), run),
    flush: async () => void (await Promise.allSettled([spans.forceFlush(), reader.forceFlush()])),
  }
}
